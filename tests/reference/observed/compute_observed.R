# Writes binary34_group/ and graded12_sex/: the observed-score statistics for the simulated data, from their
# definitions. Stops unless mantelhaen.test, mirt::SIBTEST and rms::lrm agree.

common <- new.env()
sys.source("../common.R", common)
sibtest <- new.env()
sys.source("sibtest.R", sibtest)

# Returns the counts by group (reference, focal), response and score, for the scores that occur in both groups.
tabulate_strata <- function(response, is_focal, score) {
  counts <- table(is_focal, response, score) + 0
  counts[, , apply(counts, 3, function(stratum) all(rowSums(stratum) > 0)), drop = FALSE]
}

classify_delta <- function(size, se, p) {
  if (size < 1 || p >= 0.05) "A" else if (size >= 1.5 && (size - 1) / se > qnorm(0.95)) "C" else "B"
}

compute_mantel_haenszel <- function(counts) {
  reference_1 <- counts[1, 2, ]
  reference_0 <- counts[1, 1, ]
  focal_1 <- counts[2, 2, ]
  focal_0 <- counts[2, 1, ]
  n <- reference_1 + reference_0 + focal_1 + focal_0
  deviation <- sum(reference_1 - (reference_1 + reference_0) * (reference_1 + focal_1) / n)
  margins <- (reference_1 + reference_0) * (focal_1 + focal_0) * (reference_1 + focal_1) * (reference_0 + focal_0)
  variance <- sum(margins / (n^2 * (n - 1)))
  chi2 <- (abs(deviation) - 0.5)^2 / variance
  p <- common$compute_p_value(chi2, 1)

  # The common odds ratio, with the Robins-Breslow-Greenland standard error of its logarithm.
  numerators <- reference_1 * focal_0 / n
  denominators <- reference_0 * focal_1 / n
  diagonal <- (reference_1 + focal_0) / n
  alpha <- sum(numerators) / sum(denominators)
  se <- sqrt(sum(
    diagonal * numerators / sum(numerators)^2,
    (diagonal * denominators + (1 - diagonal) * numerators) / (sum(numerators) * sum(denominators)),
    (1 - diagonal) * denominators / sum(denominators)^2
  ) / 2)
  delta <- -2.35 * log(alpha)

  # mantelhaen.test omits the continuity correction if |deviation| < 0.5.
  expected <- mantelhaen.test(counts[, 2:1, ])
  common$assert_close(
    c(if (abs(deviation) < 0.5) deviation^2 / variance else chi2, alpha, se),
    c(expected$statistic, expected$estimate, diff(log(expected$conf.int)) / (2 * qnorm(0.975))), 1e-10
  )
  data.frame(
    chi2, p, alpha, delta, delta_se = 2.35 * se, class_size = LETTERS[1 + findInterval(abs(delta), c(1, 1.5))],
    class_ets = classify_delta(abs(delta), 2.35 * se, p), flagged = as.integer(p < 0.05), deviation
  )
}

# Matches each item on the sum of `anchor` and the item itself.
tabulate_mantel_haenszel <- function(responses, is_focal, anchor = seq_len(ncol(responses))) {
  common$map_items(responses, function(index) {
    compute_mantel_haenszel(tabulate_strata(responses[, index], is_focal, rowSums(responses[, union(anchor, index)])))
  })
}

purify_mantel_haenszel <- function(responses, is_focal) {
  anchor <- seq_len(ncol(responses))
  for (iteration in 1:20) {
    result <- tabulate_mantel_haenszel(responses, is_focal, anchor)
    if (setequal(anchor, which(result$flagged == 0))) {
      return(cbind(result, in_anchor = 1L - result$flagged))
    }
    anchor <- which(result$flagged == 0)
  }
  stop("Purification did not converge in 20 iterations")
}

# Returns each group's mean response, with the strata weighted by the focal group's counts.
compute_standardized_means <- function(counts) {
  n <- apply(counts, c(1, 3), sum)
  sums <- apply(counts, c(1, 3), function(cell) sum(cell * as.numeric(colnames(counts))))
  setNames(drop((sums / n) %*% n[2, ]) / sum(n[2, ]), c("reference", "focal"))
}

compute_standardization <- function(response, is_focal, score) {
  means <- compute_standardized_means(tabulate_strata(response, is_focal, score))
  data.frame(
    p_dif = means[["focal"]] - means[["reference"]],
    alpha_std = exp(qlogis(means[["reference"]]) - qlogis(means[["focal"]]))
  )
}

compute_mantel <- function(response, is_focal, score) {
  counts <- tabulate_strata(response, is_focal, score)
  values <- as.numeric(colnames(counts))
  # `residuals` is the focal group's observed minus expected count of each category.
  residuals <- covariance <- smd_variance <- 0
  for (stratum in seq_len(dim(counts)[3])) {
    n <- rowSums(counts[, , stratum])
    proportions <- colSums(counts[, , stratum]) / sum(n)
    stratum_covariance <- prod(n) / (sum(n) - 1) * (diag(proportions) - tcrossprod(proportions))
    residuals <- residuals + counts[2, , stratum] - n[[2]] * proportions
    covariance <- covariance + stratum_covariance
    weight <- n[[2]] / sum(counts[2, , ]) * sum(1 / n)
    smd_variance <- smd_variance + weight^2 * drop(values %*% stratum_covariance %*% values)
  }
  mantel_chi2 <- sum(values * residuals)^2 / drop(values %*% covariance %*% values)
  gmh_chi2 <- sum(residuals[-1] * solve(covariance[-1, -1], residuals[-1]))
  gmh_df <- length(values) - 1L
  common$assert_close(gmh_chi2, mantelhaen.test(counts)$statistic, 1e-10)
  smd <- unname(diff(compute_standardized_means(counts)))
  pooled_sd <- sqrt(sum((response - ave(response, is_focal))^2) / (length(response) - 2))
  data.frame(
    mantel_chi2, mantel_p = common$compute_p_value(mantel_chi2, 1),
    gmh_chi2, gmh_df, gmh_p = common$compute_p_value(gmh_chi2, gmh_df),
    smd, smd_se = sqrt(smd_variance), smd_effect = smd / pooled_sd
  )
}

compute_checked_sibtest <- function(responses, is_focal, index) {
  result <- sibtest$compute_sibtest(responses, is_focal, index, round_crossing = TRUE)
  run_mirt <- function(...) {
    mirt::SIBTEST(responses, ifelse(is_focal, "f", "r"), suspect_set = index, focal_name = "f", ...)
  }
  if (!is.na(result$beta)) {
    expected <- run_mirt()
    common$assert_close(
      result[c("beta", "se", "chi2", "beta_uncorrected")],
      c(expected$beta[1], expected$SE[1], expected$X2[1], run_mirt(correction = FALSE)$beta[1]), 1e-10
    )
  }
  if (!is.na(result$cross_beta)) {
    common$assert_close(result[c("cross_beta", "cross_chi2", "cross_df")], expected[2, c("beta", "X2", "df")], 1e-10)
  }
  result
}

# Fits logit P(response >= k) = intercept_k + predictors %*% slopes.
fit_cumulative_logit <- function(response, predictors) {
  if (length(unique(response)) == 2) {
    fit <- glm(factor(response) ~ predictors, binomial, control = list(epsilon = 1e-13))
  } else {
    control <- list(gradTol = 1e-9, relTol = 1e-9, convergence = "silent")
    fit <- ordinal::clm(factor(response) ~ predictors, control = control)
    stopifnot(fit$maxGradient < 1e-6)
  }
  result <- list(loglik = as.numeric(logLik(fit)), slopes = unname(tail(coef(fit), ncol(predictors))))
  expected <- rms::lrm(response ~ predictors, eps = 1e-10, gradtol = 1e-7)
  common$assert_close(result, c(-expected$deviance[2] / 2, tail(coef(expected), ncol(predictors))), 1e-6)
  result
}

# Model 1 has the score, model 2 adds the group, and model 3 their product.
compute_logistic <- function(response, is_focal, score) {
  predictors <- cbind(score, is_focal, product = score * is_focal)
  n <- length(response)
  fits <- lapply(1:3, function(count) fit_cumulative_logit(response, predictors[, 1:count, drop = FALSE]))
  logliks <- sapply(fits, `[[`, "loglik")
  loglik0 <- sum(table(response) * log(table(response) / n))
  compare_models <- function(values, name) {
    setNames(values[c(2, 3, 3)] - values[c(1, 1, 2)], paste0(name, "_", c(12, 13, 23)))
  }
  chi2 <- compare_models(2 * logliks, "chi2")
  p <- setNames(common$compute_p_value(chi2, c(1, 2, 1)), sub("chi2", "p", names(chi2)))
  data.frame(
    loglik0, loglik1 = logliks[1], t(c(chi2, p)[c(1, 4, 2, 5, 3, 6)]),
    t(compare_models(1 - logliks / loglik0, "mcfadden")),
    t(compare_models(expm1(2 * (loglik0 - logliks) / n) / expm1(2 * loglik0 / n), "nagelkerke")),
    beta1_change = abs(fits[[2]]$slopes[1] / fits[[1]]$slopes[1] - 1),
    score_m1 = fits[[1]]$slopes[1], group_m2 = fits[[2]]$slopes[2], interaction_m3 = fits[[3]]$slopes[3]
  )
}

write_results <- function(directory, responses, is_focal) {
  write_table <- function(table, name) common$write_significant(table, directory, name)
  match_on_total <- function(compute_row) {
    common$map_items(responses, function(index) compute_row(responses[, index], is_focal, rowSums(responses)))
  }
  if (max(responses) == 1) {
    write_table(tabulate_mantel_haenszel(responses, is_focal), "mh")
    write_table(purify_mantel_haenszel(responses, is_focal), "mh_purified")
    write_table(match_on_total(compute_standardization), "standardization")
  } else {
    write_table(match_on_total(compute_mantel), "mantel")
  }
  sibtests <- common$map_items(responses, function(index) compute_checked_sibtest(responses, is_focal, index))
  write_table(sibtests, "sibtest")
  write_table(match_on_total(compute_logistic), "logistic")
}

binary34 <- common$read_data("binary34")
write_results("binary34_group", common$get_responses(binary34), binary34$group == "focal")
graded12 <- common$read_data("graded12")
write_results("graded12_sex", common$get_responses(graded12), graded12$sex == "female")
