# Writes sibtest_omnibus.csv and sibtest_pairwise.csv for the simulated data in graded12.csv, by region.
# Each item is matched on the sum of all other items. A beta is the reference minus the focal group, as in mirt.
# Stops unless compute_sibtest reproduces mirt::SIBTEST.

# Returns one group's statistics at each of `scores`. Where the group has no person, the mean is NaN.
compute_group_statistics <- function(responses, item_index, scores) {
  matching_items <- responses[, -item_index]
  totals <- rowSums(matching_items)
  item_count <- ncol(matching_items)
  reliability <- item_count / (item_count - 1) * (1 - sum(apply(matching_items, 2, var)) / var(totals))
  cells <- split(responses[, item_index], factor(totals, scores))
  data.frame(
    count = lengths(cells), mean = vapply(cells, mean, numeric(1)), variance = vapply(cells, var, numeric(1)),
    true_score = mean(totals) + reliability * (scores - mean(totals))
  )
}

# Returns the means of one group at the score indices `indices`, adjusted to the true scores `targets`.
# If `zero_fill` is TRUE, an empty adjacent score has mean 0; otherwise the nearest nonempty score replaces it.
adjust_means <- function(statistics, indices, targets, zero_fill) {
  means <- replace(statistics$mean, statistics$count == 0, 0)
  available <- which(zero_fill | statistics$count > 0)
  position <- match(indices, available)
  lower <- available[pmax(position - 1, 1)]
  upper <- available[pmin(position + 1, length(available))]
  slopes <- (means[upper] - means[lower]) / (statistics$true_score[upper] - statistics$true_score[lower])
  means[indices] + slopes * (targets[indices] - statistics$true_score[indices])
}

# Returns the betas and their joint Wald test. The first level of `group` is the reference group.
# If `pooled` is TRUE, all contrasts share their scores, weights and target true scores, as in mirt.
# Otherwise each contrast takes them from its own two groups.
compute_sibtest <- function(responses, group, item_index, pooled, zero_fill) {
  scores <- sort(unique(rowSums(responses[, -item_index])))
  statistics <- lapply(split.data.frame(responses, group), compute_group_statistics, item_index, scores)
  get_matrix <- function(name) vapply(statistics, function(table) as.numeric(table[[name]]), numeric(length(scores)))
  counts <- get_matrix("count")
  is_usable <- counts >= 6 & get_matrix("variance") > 0
  error_variances <- get_matrix("variance") / counts
  focal_indices <- seq_along(statistics)[-1]

  weights <- matrix(0, length(scores), length(focal_indices))
  betas <- numeric(length(focal_indices))
  for (focal_index in focal_indices) {
    members <- if (pooled) seq_along(statistics) else c(1, focal_index)
    totals <- rowSums(counts[, members])
    is_selected <- is_usable[, 1] & rowSums(is_usable[, members[-1], drop = FALSE]) > 0
    indices <- setdiff(which(is_selected), range(which(totals > 0)))
    targets <- rowMeans(get_matrix("true_score")[, members])
    means <- lapply(statistics[c(1, focal_index)], adjust_means, indices, targets, zero_fill)
    weights[indices, focal_index - 1] <- totals[indices] / sum(totals[indices])
    betas[focal_index - 1] <- sum(weights[indices, focal_index - 1] * (means[[1]] - means[[2]]))
  }

  # mirt keeps a score in the betas but omits it from the covariance if any group has no person at it.
  has_empty_group <- rowSums(counts == 0) > 0
  error_variances[is.na(error_variances) | (pooled & has_empty_group)] <- 0
  focal_variances <- colSums(weights^2 * error_variances[, -1])
  covariance <- crossprod(weights, weights * error_variances[, 1]) + diag(focal_variances, length(betas))
  # The variance is 0 if a contrast has no usable score.
  chi2 <- if (all(diag(covariance) > 0)) drop(betas %*% solve(covariance, betas)) else NA_real_
  list(
    betas = betas, chi2 = chi2, p = pchisq(chi2, length(betas), lower.tail = FALSE),
    empty_score_count = sum(has_empty_group & rowSums(weights) > 0),
    min_usable_score_count = min(colSums(weights > 0 & is_usable[, -1]))
  )
}

# mirt takes the group of the first row as the reference, so the rows are sorted by `group`.
run_mirt_sibtest <- function(responses, group, item_index, ...) {
  rows <- order(group)
  mirt::SIBTEST(responses[rows, ], as.character(group[rows]), suspect_set = item_index, ...)
}

compute_omnibus_row <- function(item_index, responses, group) {
  expected <- run_mirt_sibtest(responses, group, item_index)[1, ]
  pooled <- compute_sibtest(responses, group, item_index, pooled = TRUE, zero_fill = TRUE)
  stopifnot(abs(c(pooled$betas, pooled$chi2) - c(expected$beta_1, expected$beta_2, expected$X2)) < 1e-10)
  paired <- compute_sibtest(responses, group, item_index, pooled = FALSE, zero_fill = FALSE)
  data.frame(
    item = colnames(responses)[item_index], beta_south = expected$beta_1, beta_west = expected$beta_2,
    chi2 = expected$X2, df = expected$df, p = expected$p, empty_score_count = pooled$empty_score_count,
    paired_chi2 = paired$chi2, paired_p = paired$p
  )
}

compute_pairwise_rows <- function(item_index, responses, group) {
  mirt_results <- run_mirt_sibtest(responses, group, item_index, pairwise = TRUE)
  rows <- lapply(levels(group)[-1], function(focal) {
    expected <- mirt_results[[paste(levels(group)[1], focal, sep = "_")]][1, ]
    in_pair <- group %in% c(levels(group)[1], focal)
    compute_pair <- function(zero_fill) {
      compute_sibtest(responses[in_pair, ], droplevels(group[in_pair]), item_index, pooled = FALSE, zero_fill)
    }
    zero_filled <- compute_pair(zero_fill = TRUE)
    stopifnot(abs(c(zero_filled$betas, zero_filled$chi2) - c(expected$beta, expected$X2)) < 1e-10)
    nearest <- compute_pair(zero_fill = FALSE)
    data.frame(
      item = colnames(responses)[item_index], focal, beta = expected$beta, se = expected$SE, chi2 = expected$X2,
      p = expected$p, nearest_beta = nearest$betas, nearest_chi2 = nearest$chi2
    )
  })
  do.call(rbind, rows)
}

write_table <- function(table, path) {
  table[] <- lapply(table, function(column) if (is.double(column)) signif(column, 8) else column)
  write.csv(table, path, quote = FALSE, row.names = FALSE)
}

if (sys.nframe() == 0) {
  data <- read.csv("../../data/graded12.csv")
  responses <- as.matrix(data[paste0("q", 1:12)])
  region <- factor(data$region, c("north", "south", "west"))
  item_indices <- seq_len(ncol(responses))
  write_table(do.call(rbind, lapply(item_indices, compute_omnibus_row, responses, region)), "sibtest_omnibus.csv")
  write_table(do.call(rbind, lapply(item_indices, compute_pairwise_rows, responses, region)), "sibtest_pairwise.csv")
}
