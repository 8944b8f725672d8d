# Writes crossing.csv, graded12_several.csv and graded12_intervals.csv for the simulated data.

common <- new.env()
sys.source("../common.R", common)
sibtest <- new.env()
sys.source("../observed/sibtest.R", sibtest)

# Omits the items for which mirt's convention for an empty adjacent score affects the result.
tabulate_crossing_sibtest <- function(responses, is_focal) {
  results <- common$map_items(responses, function(index) {
    sibtest$compute_sibtest(responses, is_focal, index, round_crossing = FALSE)
  })
  na.omit(results[results$empty_neighbour == 0, c("item", "cross_beta", "cross_chi2", "cross_p")])
}

# Returns the generalised Mantel-Haenszel statistic that compares the groups' mean responses within each score.
compute_mean_score_statistic <- function(response, group, score) {
  residuals <- covariance <- 0
  for (rows in Filter(function(rows) length(rows) > 1, split(seq_along(score), score))) {
    counts <- c(table(group[rows]))
    residuals <- residuals + c(tapply(response[rows] - mean(response[rows]), group[rows], sum, default = 0))
    covariance <- covariance + var(response[rows]) * (diag(counts) - tcrossprod(counts) / length(rows))
  }
  sum(residuals[-1] * solve(covariance[-1, -1], residuals[-1]))
}

# Returns the likelihood-ratio statistics for adding `terms` to `baseline`, and for also adding their products with
# the score, which is the first column of `baseline`.
compute_logistic_tests <- function(response, baseline, terms) {
  predictor_sets <- list(baseline, cbind(baseline, terms), cbind(baseline, terms, terms * baseline[, 1]))
  deviances <- sapply(predictor_sets, function(predictors) {
    MASS::polr(factor(response) ~ predictors, control = list(reltol = 1e-14, maxit = 1000))$deviance
  })
  deviances[1] - deviances[2:3]
}

binary34 <- common$read_data("binary34")
graded12 <- common$read_data("graded12")
responses <- common$get_responses(graded12)
is_female <- graded12$sex == "female"
totals <- rowSums(responses)

crossing <- rbind(
  tabulate_crossing_sibtest(common$get_responses(binary34), binary34$group == "focal"),
  tabulate_crossing_sibtest(responses, is_female)
)
common$write_significant(crossing, ".", "crossing")

region <- factor(graded12$region)
several <- common$map_items(responses, function(index) {
  response <- responses[, index]
  region_tests <- compute_logistic_tests(response, scale(totals), model.matrix(~region)[, -1])
  age_tests <- compute_logistic_tests(response, cbind(scale(totals), is_female), scale(graded12$age))
  data.frame(
    region_mantel = compute_mean_score_statistic(response, region, totals),
    region_nominal = unname(mantelhaen.test(table(region, response, totals))$statistic),
    region_uniform = region_tests[1], region_any = region_tests[2], age_uniform = age_tests[1], age_any = age_tests[2]
  )
})
common$write_significant(several, ".", "graded12_several", digits = 9)

# Ten intervals of equal width over the range of the women's totals.
limits <- range(totals[is_female])
intervals <- pmin(pmax(floor(10 * (totals - limits[1]) / (diff(limits) + 1)), 0), 9)
interval_means <- common$map_rows(split(seq_along(totals), intervals), function(rows) {
  response <- responses[rows, "q1"]
  data.frame(
    from = min(totals[rows]), to = max(totals[rows]),
    male = mean(response[!is_female[rows]]), female = mean(response[is_female[rows]]),
    chi2 = (length(rows) - 1) * cor(response, is_female[rows])^2
  )
})
common$write_significant(interval_means, ".", "graded12_intervals")
