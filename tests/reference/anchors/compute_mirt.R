# Writes mirt_items.csv, mirt_single_anchors.csv and mirt_rounds.csv for the simulated data in rasch12.csv,
# by marginal maximum likelihood.

source("common.R")

data <- read.csv("rasch12.csv")
items <- setdiff(names(data), c("id", "group"))
group <- factor(data$group, c("reference", "focal"))
wald_cache <- new.env()

format_anchor <- function(anchor) paste(items[items %in% anchor], collapse = " ")

# Returns each item's shift (focal minus reference difficulty) and Wald t in the model that constrains the items in
# `anchor` to be equal. Both are NA for the items in `anchor`.
compute_wald_tests <- function(anchor) {
  key <- format_anchor(anchor)
  if (is.null(wald_cache[[key]])) {
    fit <- mirt::multipleGroup(
      data[items], 1, group,
      itemtype = "Rasch", invariance = c(anchor, "free_means", "free_var"), SE = TRUE, SE.type = "Oakes",
      optimizer = "NR", TOL = 1e-9, quadpts = 61, verbose = FALSE,
      technical = list(NCYCLES = 20000, theta_lim = c(-8, 8))
    )
    parameters <- mirt::mod2values(fit)
    stopifnot(mirt::extract.mirt(fit, "converged"), parameters$est[parameters$name == "COV_11"])
    covariance <- mirt::extract.mirt(fit, "vcov")
    tests <- matrix(NA_real_, length(items), 2, dimnames = list(items, c("shift", "t")))
    contrast <- c(1, -1)
    for (item in setdiff(items, anchor)) {
      intercepts <- parameters[parameters$item == item & parameters$name == "d", ]
      labels <- paste0("d.", intercepts$parnum)
      shift <- sum(contrast * intercepts$value)
      tests[item, ] <- c(shift, shift / sqrt(drop(contrast %*% covariance[labels, labels] %*% contrast)))
    }
    wald_cache[[key]] <- tests
  }
  wald_cache[[key]]
}

# Returns each item's two-sided p-value against `anchor` without that item; NA for the only item of an anchor.
compute_p_values <- function(anchor) {
  vapply(items, function(item) {
    other_items <- setdiff(anchor, item)
    if (length(other_items) == 0) NA_real_ else 2 * pnorm(-abs(compute_wald_tests(other_items)[item, "t"]))
  }, numeric(1))
}

# Returns the anchor of every round. The first candidate is not counted among the items without DIF.
list_forward_rounds <- function(ranking, range) {
  skipped_count <- ceiling(range[1] * length(items))
  candidates <- c(tail(ranking, length(ranking) - skipped_count), head(ranking, skipped_count))
  for (size in seq_along(candidates)) {
    p_values <- compute_p_values(head(candidates, size))
    if (size >= range[2] * sum(p_values[candidates[-1]] > 0.05)) break
  }
  lapply(seq_len(size), head, x = candidates)
}

single_anchor_tests <- sapply(items, compute_wald_tests, simplify = "array")
t_values <- t(single_anchor_tests[, "t", ])
shifts <- t(single_anchor_tests[, "shift", ])
# All single-anchor models are parameterisations of one model, so converged fits give an antisymmetric t_values.
stopifnot(max(abs(t_values + t(t_values)), na.rm = TRUE) < 1e-4)
criteria <- compute_criteria(t_values, shifts)

# Tied candidates are ordered at random, and the final anchor must be identical in all replications.
set.seed(1)
rankings <- replicate(1000, items[order(criteria$criterion, runif(length(items)))], simplify = FALSE)
ranges <- list(in_forward_default_range = c(0.1, 0.8), in_forward_full_range = c(0, 1))
visited_anchors <- list()
for (column in names(ranges)) {
  rounds <- lapply(rankings, list_forward_rounds, range = ranges[[column]])
  final_anchors <- unique(lapply(rounds, function(anchors) sort(anchors[[length(anchors)]])))
  stopifnot(length(final_anchors) == 1)
  criteria[[column]] <- as.integer(items %in% final_anchors[[1]])
  visited_anchors <- unique(c(visited_anchors, lapply(unlist(rounds, recursive = FALSE), sort)))
}
round_table <- data.frame(
  anchor = vapply(visited_anchors, format_anchor, character(1)), size = lengths(visited_anchors),
  t(vapply(visited_anchors, compute_p_values, numeric(length(items))))
)

write_table(criteria, "mirt_items.csv")
write_table(list_single_anchor_tests(t_values, shifts), "mirt_single_anchors.csv")
write_table(round_table[order(round_table$size, round_table$anchor, method = "radix"), ], "mirt_rounds.csv")
