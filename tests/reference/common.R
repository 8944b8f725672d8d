# Functions shared by the scripts in the subdirectories. Load this file with sys.source(path, environment).

# Returns a simulated data set as a data frame. The working directory is a subdirectory of tests/reference.
read_data <- function(name) read.csv(file.path("..", "data", paste0(name, ".csv")))

# Returns the item columns of `data` as a matrix.
get_responses <- function(data) as.matrix(data[grep("^[qy][0-9]+$", names(data))])

# Applies `compute_rows` to each of `values`, and returns the resulting data frames as one.
map_rows <- function(values, compute_rows, ...) do.call(rbind, lapply(values, compute_rows, ...))

# Returns one row per item. `compute_row` takes the item's column index.
map_items <- function(responses, compute_row) {
  data.frame(item = colnames(responses), map_rows(seq_len(ncol(responses)), compute_row))
}

# Stops unless every absolute difference between `actual` and `expected` is below `tolerance`.
assert_close <- function(actual, expected, tolerance) {
  difference <- max(abs(unlist(actual) - unlist(expected)))
  if (!isTRUE(difference < tolerance)) stop(deparse(substitute(expected))[1], " differs by ", difference)
}

compute_p_value <- function(chi2, df) pchisq(chi2, df, lower.tail = FALSE)

write_csv <- function(table, directory, name) {
  dir.create(directory, showWarnings = FALSE, recursive = TRUE)
  write.csv(table, file.path(directory, paste0(name, ".csv")), row.names = FALSE, quote = FALSE, na = "")
}

# Writes `table` with `digits` significant digits.
write_significant <- function(table, directory, name, digits = 8) {
  table[] <- lapply(table, function(column) if (is.double(column)) signif(column, digits) else column)
  write_csv(table, directory, name)
}

# Writes `table` with 6 decimals, and its p-values with 6 significant digits.
write_rounded <- function(table, directory, name) {
  for (column in names(table)[vapply(table, is.double, logical(1))]) {
    table[[column]] <- if (grepl("^p$|^p_", column)) signif(table[[column]], 6) else round(table[[column]], 6)
  }
  write_csv(table, directory, name)
}
