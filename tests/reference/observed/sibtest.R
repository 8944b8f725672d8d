# Two-group SIBTEST and crossing SIBTEST from their definitions, with mirt's conventions. Load with sys.source.

# Returns one group's statistics at each of `scores`. As in mirt, a score without persons has the mean 0.
compute_group_statistics <- function(responses, item_index, scores) {
  matching_items <- responses[, -item_index]
  totals <- rowSums(matching_items)
  item_count <- ncol(matching_items)
  reliability <- item_count / (item_count - 1) * (1 - sum(apply(matching_items, 2, var)) / var(totals))
  cells <- split(responses[, item_index], factor(totals, scores))
  data.frame(
    count = lengths(cells), mean = sapply(cells, function(cell) if (length(cell)) mean(cell) else 0),
    variance = sapply(cells, function(cell) if (length(cell) > 1) var(cell) else 0),
    true_score = mean(totals) + reliability * (scores - mean(totals))
  )
}

# Returns the statistics of one item, matched on the sum of the others. `round_crossing` rounds the crossing point to
# one significant digit, as mirt does.
compute_sibtest <- function(responses, is_focal, item_index, round_crossing) {
  scores <- sort(unique(rowSums(responses[, -item_index])))
  reference <- compute_group_statistics(responses[!is_focal, ], item_index, scores)
  focal <- compute_group_statistics(responses[is_focal, ], item_index, scores)
  min_counts <- pmin(reference$count, focal$count)
  used <- setdiff(which(min_counts > 5 & pmin(reference$variance, focal$variance) > 0), c(1, length(scores)))
  counts <- reference$count[used] + focal$count[used]
  weights <- counts / sum(counts)
  result <- data.frame(
    beta = NA_real_, se = NA_real_, chi2 = NA_real_, p = NA_real_, beta_uncorrected = NA_real_,
    cross_beta = NA_real_, cross_chi2 = NA_real_, cross_df = NA_integer_, cross_p = NA_real_,
    strata_used = length(used), n_used = sum(counts),
    empty_neighbour = as.integer(any(min_counts[c(used - 1, used + 1)] == 0))
  )
  if (length(used) == 0) {
    return(result)
  }

  adjust_means <- function(group) {
    slopes <- (group$mean[used + 1] - group$mean[used - 1]) / (group$true_score[used + 1] - group$true_score[used - 1])
    group$mean[used] + slopes * ((reference$true_score[used] + focal$true_score[used]) / 2 - group$true_score[used])
  }
  differences <- adjust_means(reference) - adjust_means(focal)
  variances <- weights^2 * (reference$variance / reference$count + focal$variance / focal$count)[used]
  result$beta <- sum(weights * differences)
  result$se <- sqrt(sum(variances))
  result$chi2 <- (result$beta / result$se)^2
  result$p <- pchisq(result$chi2, 1, lower.tail = FALSE)
  result$beta_uncorrected <- sum(weights * (reference$mean[used] - focal$mean[used]))

  # The crossing point is the root of a weighted regression of the differences on the score (Chalmers 2018).
  max_counts <- pmax(reference$count, focal$count)
  coefficients <- lm.wfit(
    cbind(1, scores), replace(numeric(length(scores)), used, differences),
    max_counts * (max_counts > nrow(responses) / 100)
  )$coefficients
  if (all(coefficients == 0)) {
    return(result)
  }
  crossing_point <- -coefficients[[1]] / coefficients[[2]]
  is_above <- scores[used] > if (round_crossing) signif(crossing_point, 1) else crossing_point
  partial_betas <- tapply(weights * differences, is_above, sum)
  result$cross_beta <- abs(sum(ifelse(is_above, -1, 1) * weights * differences))
  result$cross_chi2 <- sum(partial_betas^2 / tapply(variances, is_above, sum))
  result$cross_df <- length(partial_betas)
  result$cross_p <- pchisq(result$cross_chi2, result$cross_df, lower.tail = FALSE)
  result
}
