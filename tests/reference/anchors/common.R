# Functions shared by compute_psychotools.R and compute_mirt.R.
# `t_values` and `shifts` are square matrices: one row per anchor item, one column per studied item, NA on the diagonal.

# Returns one row per item with the MTT criterion (Kopf, Zeileis & Strobl 2015) and the Gini index (Strobl et al. 2021).
compute_criteria <- function(t_values, shifts) {
  item_count <- ncol(t_values)
  get_lower_median <- function(values) unname(sort(values)[(item_count + 1) %/% 2])
  count_above <- function(threshold) colSums(abs(t_values) > threshold, na.rm = TRUE)
  compute_gini <- function(anchor_shifts) {
    distances <- abs(replace(anchor_shifts, is.na(anchor_shifts), 0))
    mean(abs(outer(distances, distances, "-"))) / (2 * mean(distances))
  }
  mean_t <- colMeans(t_values, na.rm = TRUE)
  mean_abs_t <- colMeans(abs(t_values), na.rm = TRUE)
  threshold <- get_lower_median(abs(mean_t))
  criterion <- count_above(threshold)
  gini <- apply(shifts, 1, compute_gini)
  data.frame(
    item = colnames(t_values), mean_t, mean_abs_t, threshold, criterion,
    rank = rank(criterion, ties.method = "min"),
    criterion_mean_abs = count_above(get_lower_median(mean_abs_t)),
    gini, in_gini_anchor = as.integer(gini == max(gini))
  )
}

# Returns one row per pair of anchor item and studied item.
list_single_anchor_tests <- function(t_values, shifts) {
  items <- colnames(t_values)
  pairs <- expand.grid(item = items, anchor = items, stringsAsFactors = FALSE)[2:1]
  indices <- as.matrix(pairs)
  na.omit(data.frame(pairs, shift = shifts[indices], t = t_values[indices]))
}

# Writes `table` to `path` with 8 significant digits and an empty field for NA.
write_table <- function(table, path) {
  table[] <- lapply(table, function(column) if (is.double(column)) signif(column, 8) else column)
  write.csv(table, path, quote = FALSE, row.names = FALSE, na = "")
}
