# Writes the MIMIC (WLSMV) reference values for the simulated data, with lavaan.
# Throughout, `responses` is a data frame of items and `covariates` a data frame of numeric covariates.

common <- new.env()
sys.source("../common.R", common)

# Fits the model with direct effects on all items outside `anchor`, reusing the sample statistics of `previous_fit`.
# Gauss-Newton converges more tightly than the default optimiser. The last two options give the scaled test and the
# baseline model of Mplus; mimic = "Mplus" would move the standard errors away from those of Mplus.
fit_mimic <- function(responses, covariates, anchor, previous_fit = NULL, ...) {
  items <- names(responses)
  model <- c(
    paste("f =~", paste(items, collapse = " + ")),
    paste(c("f", setdiff(items, anchor)), "~", paste(names(covariates), collapse = " + "))
  )
  run_lavaan <- function(...) {
    lavaan::sem(
      model, ...,
      ordered = items, std.lv = TRUE, estimator = "WLSMV", conditional.x = TRUE, parameterization = "delta",
      missing = "pairwise", optim.method = "gn", gn.args = list(tol_x = 1e-10, tol_g = 1e-11),
      information.expected.mplus = TRUE, baseline.conditional.x.free.slopes = FALSE
    )
  }
  fit <- if (is.null(previous_fit)) {
    run_lavaan(data = cbind(responses, covariates), ...)
  } else {
    run_lavaan(slot_data = previous_fit@Data, slot_sample_stats = previous_fit@SampleStats, ...)
  }
  stopifnot(lavaan::lavInspect(fit, "converged"), lavaan::lavInspect(fit, "post.check"))
  fit
}

# lavaan divides the sandwich by N minus the number of groups. This returns it divided by N, as in Mplus.
compute_covariance <- function(fit) {
  unclass(lavaan::vcov(fit)) * (1 - lavaan::lavInspect(fit, "ngroups") / lavaan::lavInspect(fit, "ntotal"))
}

tabulate_parameters <- function(fit) {
  rows <- lavaan::parTable(fit)
  rows <- rows[rows$free > 0, ]
  kind <- ifelse(rows$op == "=~", "lambda", ifelse(rows$op == "|", "tau", ifelse(rows$lhs == "f", "gamma", "beta")))
  stopifnot(sum(rows$est[kind == "lambda"]) > 0)
  se <- if (fit@Options$se == "none") NA_real_ else unname(sqrt(diag(compute_covariance(fit)))[rows$free])
  table <- data.frame(
    parameter = kind, item = ifelse(kind == "lambda", rows$rhs, ifelse(kind == "gamma", "", rows$lhs)),
    term = ifelse(kind == "lambda", "", rows$rhs), estimate = rows$est, se,
    z = rows$est / se, p = 2 * pnorm(-abs(rows$est / se))
  )
  table[order(match(kind, c("lambda", "tau", "beta", "gamma"))), ]
}

# Returns the thresholds, slopes and residual correlations in lavaan's order, with the diagonal of Gamma.
tabulate_sample_statistics <- function(fit, responses, covariates) {
  items <- names(responses)
  stopifnot(
    identical(lavaan::lavNames(fit, "ov.nox"), items), identical(lavaan::lavNames(fit, "ov.x"), names(covariates))
  )
  threshold_counts <- sapply(responses, function(column) nlevels(factor(column)) - 1)
  counts <- c(sum(threshold_counts), length(items) * ncol(covariates))
  probit_indices <- seq_len(sum(counts))
  pairs <- combn(items, 2)
  statistics <- as.vector(lavaan::lavInspect(fit, "wls.obs"))
  variances <- unname(diag(lavaan::lavInspect(fit, "gamma")))
  list(
    probit = data.frame(
      parameter = rep(c("threshold", "slope"), counts),
      item = c(rep(items, threshold_counts), rep(items, ncol(covariates))),
      term = c(paste0("t", sequence(threshold_counts)), rep(names(covariates), each = length(items))),
      estimate = statistics[probit_indices], acov = variances[probit_indices]
    ),
    polychoric = data.frame(
      item1 = pairs[1, ], item2 = pairs[2, ], rho = statistics[-probit_indices], acov = variances[-probit_indices],
      empty_cells = apply(pairs, 2, function(pair) sum(table(responses[pair]) == 0)),
      boundary = as.integer(variances[-probit_indices] > 1e8)
    )
  )
}

# Returns the fit indices from the sample statistics marked in `is_included`. With all of them, stops unless the
# indices equal lavaan's.
compute_fit_indices <- function(fit, is_included = TRUE) {
  n <- lavaan::lavInspect(fit, "ntotal")
  statistics <- lavaan::lavInspect(fit, "wls.obs")[is_included]
  residuals <- statistics - lavaan::lavInspect(fit, "wls.est")[is_included]
  gamma <- lavaan::lavInspect(fit, "gamma")[is_included, is_included]
  sds <- sqrt(diag(gamma))
  compute_scaled_test <- function(residuals, jacobian) {
    u_gamma <- qr.resid(qr(jacobian / sds), cov2cor(gamma))
    chisq <- n * sum((residuals / sds)^2)
    df <- nrow(jacobian) - ncol(jacobian)
    scale <- sqrt(df / sum(u_gamma * t(u_gamma)))
    shift <- df - scale * sum(diag(u_gamma))
    list(chisq = chisq, df = df, scale = scale, shift = shift, scaled = scale * chisq + shift)
  }
  is_threshold <- grepl("|", names(statistics), fixed = TRUE)
  is_correlation <- grepl("~~", names(statistics), fixed = TRUE)
  test <- compute_scaled_test(residuals, lavaan::lavInspect(fit, "delta")[is_included, ])
  baseline <- compute_scaled_test(statistics * !is_threshold, diag(length(statistics))[, is_threshold])
  indices <- data.frame(
    n, chisq = test$chisq, df = test$df, scale_a = test$scale, shift_b = test$shift, chisq_scaled = test$scaled,
    p = common$compute_p_value(test$scaled, test$df),
    baseline_chisq_scaled = baseline$scaled, baseline_df = baseline$df,
    cfi = 1 - max(test$scaled - test$df, 0) / max(test$scaled - test$df, baseline$scaled - baseline$df, 0),
    tli = (baseline$scaled / baseline$df - test$scaled / test$df) / (baseline$scaled / baseline$df - 1),
    rmsea = sqrt(max(test$scaled / test$df - 1, 0) / n),
    srmr = sqrt(sum(residuals[is_correlation]^2) / (sum(is_correlation) + length(lavaan::lavNames(fit, "ov.nox"))))
  )
  if (all(is_included)) {
    scaled_names <- paste0(c("chisq", "baseline.chisq", "cfi", "tli", "rmsea"), ".scaled")
    expected <- lavaan::fitMeasures(fit, c("chisq", "df", scaled_names, "srmr"))
    actual <- c(
      test$chisq * (n - 1) / n, test$df, test$scaled, baseline$scaled, indices$cfi, indices$tli,
      indices$rmsea * sqrt(n / (n - 1)), indices$srmr
    )
    stopifnot(abs(actual - expected) <= 1e-6 * abs(expected))
  }
  indices
}

# M-PA: one model with a designated anchor. Returns the fit.
write_pure_anchor_model <- function(directory, responses, covariates, anchor) {
  write_table <- function(table, name) common$write_significant(table, directory, name)
  fit <- fit_mimic(responses, covariates, anchor)
  statistics <- tabulate_sample_statistics(fit, responses, covariates)
  write_table(statistics$probit, "probit")
  write_table(statistics$polychoric, "polychoric")
  write_table(tabulate_parameters(fit), "parameters")
  write_table(compute_fit_indices(fit), "fit")
  if (any(statistics$polychoric$boundary == 1)) {
    is_included <- c(rep(TRUE, nrow(statistics$probit)), statistics$polychoric$boundary == 0)
    write_table(compute_fit_indices(fit, is_included), "fit_boundary_dropped")
  }
  invisible(fit)
}

# M-IT: one fit for each single-item anchor. Stops unless the direct effects equal their closed form.
write_iterative_selection <- function(directory, responses, covariates, previous_fit) {
  items <- names(responses)
  tables <- lapply(items, function(anchor) {
    tabulate_parameters(fit_mimic(responses, covariates, anchor, previous_fit, se = "none", test = "none"))
  })
  betas <- t(sapply(tables, function(table) {
    rows <- table[table$parameter == "beta", ]
    rows$estimate[match(items, rows$item)]
  }))
  colnames(betas) <- items
  mean_abs_beta <- colMeans(abs(betas), na.rm = TRUE)
  var_abs_beta <- apply(abs(betas), 2, var, na.rm = TRUE)
  rank <- order(order(mean_abs_beta, var_abs_beta))
  probit <- tabulate_sample_statistics(previous_fit, responses, covariates)$probit
  slope <- probit$estimate[probit$parameter == "slope"]
  lambda <- tables[[1]]$estimate[tables[[1]]$parameter == "lambda"]
  closed_form <- outer(rep(1, length(items)), slope) - outer(slope / lambda, lambda)
  common$assert_close(betas[!is.na(betas)], closed_form[!is.na(betas)], 1e-7)
  common$write_significant(data.frame(anchor = items, betas), directory, "beta_matrix")
  selection <- data.frame(item = items, slope, lambda, mean_abs_beta, var_abs_beta, rank, chosen = as.integer(rank < 5))
  common$write_significant(selection, directory, "selection")
}

# One fit for each studied item, with all other items as the anchor.
write_all_other_models <- function(directory, responses, covariates, previous_fit) {
  rows <- common$map_rows(names(responses), function(item) {
    table <- tabulate_parameters(fit_mimic(responses, covariates, setdiff(names(responses), item), previous_fit))
    is_selected <- table$parameter %in% c("beta", "gamma") | (table$parameter == "lambda" & table$item == item)
    cbind(studied = item, table[is_selected, ])
  })
  common$write_significant(rows, directory, "parameters")
}

# Returns the joint Wald tests of each item's direct effects, one for each named set of covariates.
compute_wald_tests <- function(fit, items, covariate_sets) {
  tests <- expand.grid(set = names(covariate_sets), item = items, stringsAsFactors = FALSE)[2:1]
  tests$chisq <- mapply(function(item, set) {
    labels <- paste0(item, "~", covariate_sets[[set]])
    betas <- lavaan::coef(fit)[labels]
    sum(betas * solve(compute_covariance(fit)[labels, labels], betas))
  }, tests$item, tests$set)
  tests$df <- lengths(covariate_sets)[tests$set]
  tests$p <- common$compute_p_value(tests$chisq, tests$df)
  tests
}

build_covariates <- function(...) data.frame(lapply(list(...), as.numeric))

data <- common$read_data("binary34")
responses <- data[paste0("y", 1:34)]
covariates <- build_covariates(focal = data$group == "focal")
fit <- write_pure_anchor_model("binary34_mpa", responses, covariates, c("y16", "y17", "y19", "y20"))
write_iterative_selection("binary34_mit", responses, covariates, fit)

items <- paste0("q", 1:12)
anchor <- items[5:8]
data <- common$read_data("graded12")
covariates <- build_covariates(female = data$sex == "female")
fit <- write_pure_anchor_model("graded12_sex", data[items], covariates, anchor)
write_iterative_selection("graded12_mit", data[items], covariates, fit)
write_all_other_models("graded12_all_other", data[items], covariates, fit)

covariates <- build_covariates(
  female = data$sex == "female", south = data$region == "south", west = data$region == "west", age = data$age
)
fit <- write_pure_anchor_model("graded12_sex_region_age", data[items], covariates, anchor)
tests <- compute_wald_tests(fit, setdiff(items, anchor), list(region = c("south", "west"), all = names(covariates)))
common$write_significant(tests, "graded12_sex_region_age", "wald")

data <- common$read_data("mixed12_missing")
write_pure_anchor_model("mixed12_missing_sex", data[items], build_covariates(female = data$sex == "female"), anchor)
