# Writes the graded, 2PL, 1PL and single-group Rasch and GPCM reference values for the simulated data.
# The arguments name the output directories to compute; the default is all of them.

common <- new.env()
sys.source("../common.R", common)
irt <- new.env()
sys.source("irt_models.R", irt)

# Returns the likelihood-ratio tests among three nested models of one item.
compute_likelihood_ratios <- function(item, constrained, free_intercepts, free) {
  compare_models <- function(name, smaller, larger) {
    statistic <- 2 * (larger$loglik - smaller$loglik)
    df <- larger$parameter_count - smaller$parameter_count
    stopifnot(statistic > -1e-7)
    setNames(data.frame(statistic, df, common$compute_p_value(statistic, df)), paste0(c("G2_", "df_", "p_"), name))
  }
  data.frame(
    item, compare_models("omnibus", constrained, free), compare_models("a", free_intercepts, free),
    compare_models("b", constrained, free_intercepts),
    loglik_equal = constrained$loglik, loglik_b_free = free_intercepts$loglik, loglik_free = free$loglik
  )
}

refit_model <- function(model, items, slopes, intercepts) {
  irt$fit_model(irt$set_group_specific(model, items, slopes, intercepts))
}

# Frees the intercepts of `item` and then its slope. Returns the tests and the last model.
test_item <- function(constrained, item) {
  free_intercepts <- refit_model(constrained, item, slopes = FALSE, intercepts = TRUE)
  free <- refit_model(free_intercepts, item, slopes = TRUE, intercepts = TRUE)
  list(tests = compute_likelihood_ratios(item, constrained, free_intercepts, free), model = free)
}

# Returns the Wald tests on the slope and intercepts (ad), and on the slope and thresholds (ab).
compute_wald_tests <- function(item, model) {
  reference <- irt$convert_to_thresholds(model, item, levels(model$group)[1])
  focal <- irt$convert_to_thresholds(model, item, levels(model$group)[2])
  compute_statistic <- function(difference, contrasts) {
    drop(difference %*% solve(contrasts %*% model$covariance %*% t(contrasts), difference))
  }
  identity <- diag(nrow(model$parameters))
  values <- model$parameters$value
  df <- length(reference$rows)
  wald_ad <- compute_statistic(
    values[focal$rows] - values[reference$rows], identity[focal$rows, ] - identity[reference$rows, ]
  )
  wald_ab <- compute_statistic(focal$values - reference$values, focal$jacobian - reference$jacobian)
  data.frame(
    item, df, wald_ad, p_ad = common$compute_p_value(wald_ad, df), wald_ab, p_ab = common$compute_p_value(wald_ab, df)
  )
}

# Returns the EAP scores of the persons in `rows`. Stops unless all persons' scores equal mirt's.
tabulate_scores <- function(model, rows = 1:25) {
  nodes <- irt$nodes
  posteriors <- matrix(0, nrow(model$responses), length(nodes))
  posteriors[order(model$group), ] <- common$map_rows(irt$evaluate_model(model), `[[`, "posteriors")
  means <- drop(posteriors %*% nodes)
  sds <- sqrt(drop(posteriors %*% nodes^2) - means^2)
  expected <- mirt::fscores(
    irt$evaluate_in_mirt(model),
    full.scores.SE = TRUE, quadpts = length(nodes), theta_lim = range(nodes)
  )
  common$assert_close(cbind(means, sds), expected, 1e-6)
  data.frame(row = rows, group = model$group[rows], eap = means[rows], posterior_sd = sds[rows])
}

# Writes the tests with a designated anchor. Returns the rows of fit.csv for the model that frees all other items.
write_anchored_tests <- function(directory, constrained, anchor) {
  write_table <- function(table, name) common$write_rounded(table, directory, name)
  studied_items <- setdiff(colnames(constrained$responses), anchor)
  results <- lapply(studied_items, function(item) {
    test_item(irt$fit_model(irt$select_items(constrained, c(anchor, item))), item)
  })
  write_table(common$map_rows(results, `[[`, "tests"), "irtlr_anchor")
  write_table(common$map_rows(results, function(result) {
    irt$tabulate_parameters(result$model, result$tests$item, max(constrained$responses, na.rm = TRUE) + 1)
  }), "irtlr_anchor_parameters")

  free <- refit_model(constrained, studied_items, slopes = TRUE, intercepts = TRUE)
  write_table(common$map_rows(studied_items, function(item) {
    free_intercepts <- refit_model(free, item, slopes = FALSE, intercepts = TRUE)
    item_constrained <- refit_model(free_intercepts, item, slopes = FALSE, intercepts = FALSE)
    compute_likelihood_ratios(item, item_constrained, free_intercepts, free)
  }), "irtlr_anchor_free_baseline")
  write_table(irt$tabulate_parameters(free), "free_baseline_parameters")
  write_table(common$map_rows(studied_items, compute_wald_tests, free), "wald")
  irt$tabulate_fit(free, "free_baseline")
}

write_multigroup_results <- function(directory, responses, group, reference, anchor = NULL) {
  write_table <- function(table, name) common$write_rounded(table, directory, name)
  constrained <- irt$fit_model(irt$build_constrained_model(responses, relevel(factor(group), reference)))
  write_table(irt$tabulate_parameters(constrained), "parameters")
  write_table(tabulate_scores(constrained), "scores")
  tests <- common$map_rows(colnames(responses), function(item) test_item(constrained, item)$tests)
  write_table(tests, "irtlr_all_other")
  anchored_fit <- if (length(anchor)) write_anchored_tests(directory, constrained, anchor)
  write_table(rbind(irt$tabulate_fit(constrained, "all_equal"), anchored_fit), "fit")
}

# Writes the single-group model and its S-X2. `write_other_models` returns further rows of fit.csv.
write_pooled_results <- function(directory, responses, write_other_models) {
  write_table <- function(table, name) common$write_rounded(table, directory, name)
  model <- irt$fit_model(irt$build_constrained_model(responses))
  write_table(irt$tabulate_parameters(model), "parameters")
  compute_item_fit <- function(...) {
    mirt::itemfit(
      irt$evaluate_in_mirt(model), "S_X2",
      mincell = 1, quadpts = length(irt$nodes), theta_lim = range(irt$nodes), ...
    )
  }
  item_fit <- compute_item_fit()
  write_table(
    data.frame(item = item_fit$item, S_X2 = item_fit$S_X2, df = item_fit$df.S_X2, p = item_fit$p.S_X2), "item_fit"
  )
  tables <- compute_item_fit(return.tables = TRUE)
  write_table(common$map_rows(1:2, function(index) {
    observed <- tables$O.org[[index]]
    cells <- data.frame(
      item = colnames(responses)[index], total = c(row(observed)), category = c(col(observed)) - 1,
      observed = c(observed), expected = c(tables$E.org[[index]])
    )
    cells[!is.na(cells$expected), ]
  }), "item_fit_cells")
  name <- if (max(responses) > 1) "graded" else "2pl"
  write_table(rbind(irt$tabulate_fit(model, name), write_other_models(model, write_table)), "fit")
}

write_common_slope_models <- function(model, write_table) {
  is_slope <- model$parameters$name == "a"
  model$parameters$label[is_slope] <- "a"
  common_slope <- irt$fit_model(model)
  model$parameters$label[is_slope] <- NA
  model$parameters$value[is_slope] <- 1
  model$parameters$label[model$parameters$name == "sd"] <- "sd"
  rasch <- irt$fit_model(model)
  write_table(irt$tabulate_parameters(common_slope), "1pl_parameters")
  write_table(irt$tabulate_parameters(rasch), "rasch_parameters")
  rbind(irt$tabulate_fit(common_slope, "1pl"), irt$tabulate_fit(rasch, "rasch"))
}

write_gpcm <- function(model, write_table) {
  fit <- mirt::mirt(
    model$responses, 1,
    itemtype = "gpcm", SE = TRUE, TOL = 1e-9, quadpts = length(irt$nodes), verbose = FALSE,
    technical = list(theta_lim = range(irt$nodes), NCYCLES = 20000)
  )
  gpcm <- irt$import_partial_credit(fit, model$responses, model$group)
  write_table(irt$tabulate_parameters(gpcm), "gpcm_parameters")
  irt$tabulate_fit(gpcm, "gpcm")
}

binary34 <- common$read_data("binary34")
graded12 <- common$read_data("graded12")
mixed12 <- common$read_data("mixed12_missing")
directories <- commandArgs(trailingOnly = TRUE)
if (length(directories) == 0) {
  directories <- c(
    "graded12_sex", "graded12_region", "graded12_pooled", "mixed12_missing_sex", "binary34_group", "binary34_pooled"
  )
}
for (directory in directories) {
  message(directory)
  switch(directory,
    graded12_sex = {
      write_multigroup_results(directory, common$get_responses(graded12), graded12$sex, "male", paste0("q", 5:8))
    },
    graded12_region = write_multigroup_results(directory, common$get_responses(graded12), graded12$region, "north"),
    graded12_pooled = write_pooled_results(directory, common$get_responses(graded12), write_gpcm),
    mixed12_missing_sex = {
      write_multigroup_results(directory, common$get_responses(mixed12) - 1, mixed12$sex, "male", paste0("q", 5:8))
    },
    binary34_group = {
      anchor <- paste0("y", c(16, 17, 19, 20))
      write_multigroup_results(directory, common$get_responses(binary34), binary34$group, "reference", anchor)
    },
    binary34_pooled = write_pooled_results(directory, common$get_responses(binary34), write_common_slope_models),
    stop("Unknown output directory: ", directory)
  )
}
