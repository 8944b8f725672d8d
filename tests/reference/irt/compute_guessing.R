# Writes guessing12_group/: the 3PL of q1 to q8 with and without priors, and a mixed model of all items, by mirt.
# Each is fitted with all items constrained, and with the slope and intercept of q1 group-specific.

common <- new.env()
sys.source("../common.R", common)

data <- common$read_data("guessing12")
# mirt takes the first group in alphabetical order as the reference.
group <- ifelse(data$group == "r", "1_r", "2_f")
guessing_prior <- c(-1.4, 1)
slope_prior <- c(0, 4)

fit_in_mirt <- function(item_types, has_priors, frees_q1) {
  responses <- common$get_responses(data)[, seq_along(item_types)]
  fit_model <- function(...) {
    mirt::multipleGroup(
      responses, mirt::mirt.model(paste0("F = 1-", ncol(responses), if (frees_q1) "\nCONSTRAINB = (1, g)")), group,
      itemtype = item_types, verbose = FALSE, quadpts = 81, TOL = 1e-8,
      invariance = c(setdiff(colnames(responses), if (frees_q1) "q1"), "free_means", "free_var"),
      technical = list(theta_lim = c(-8, 8), NCYCLES = 50000), ...
    )
  }
  values <- fit_model(pars = "values")
  # A parameter that is equal across groups has its prior once, so only the reference group's copy gets it.
  for (name in if (has_priors) c("g", "a1")) {
    rows <- values$group == "1_r" & values$name == name & values$item %in% colnames(responses)[item_types == "3PL"]
    values$prior.type[rows] <- "norm"
    values[rows, c("prior_1", "prior_2")] <- as.list(if (name == "g") guessing_prior else slope_prior)
  }
  fit <- fit_model(pars = values, SE = TRUE, SE.type = "Oakes", optimizer = "NR")
  stopifnot(mirt::extract.mirt(fit, "converged"))
  fit
}

# The reference group's a, b and c. The partial credit thresholds are omitted; see README.md.
tabulate_parameters <- function(fit, model) {
  coefficients <- mirt::coef(fit, IRTpars = TRUE, printSE = TRUE)[["1_r"]]
  common$map_rows(setdiff(names(coefficients), "GroupPars"), function(item) {
    values <- coefficients[[item]]
    columns <- intersect(c("a", "b", "g"), colnames(values)[!is.na(values["SE", ])])
    data.frame(model, item, parameter = sub("g", "c", columns), estimate = values[1, columns], se = values[2, columns])
  })
}

compute_log_posterior <- function(fit) mirt::extract.mirt(fit, "logLik") + mirt::extract.mirt(fit, "logPrior")

models <- list(
  "3pl_ml" = list(rep("3PL", 8), FALSE),
  "3pl" = list(rep("3PL", 8), TRUE),
  mixed = list(c(rep("3PL", 8), "2PL", rep("gpcm", 3)), TRUE)
)
parameter_rows <- fit_rows <- list()
for (model in names(models)) {
  fits <- lapply(c(FALSE, TRUE), function(frees_q1) fit_in_mirt(models[[model]][[1]], models[[model]][[2]], frees_q1))
  parameter_rows[[model]] <- tabulate_parameters(fits[[1]], model)
  focal <- mirt::coef(fits[[1]], printSE = TRUE)[["2_f"]]$GroupPars
  fit_rows[[model]] <- data.frame(
    model,
    loglik = mirt::extract.mirt(fits[[1]], "logLik"), mean = focal[1, 1], se_mean = focal[2, 1],
    chi2_q1 = 2 * (compute_log_posterior(fits[[2]]) - compute_log_posterior(fits[[1]]))
  )
}
common$write_rounded(do.call(rbind, parameter_rows), "guessing12_group", "parameters")
common$write_rounded(do.call(rbind, fit_rows), "guessing12_group", "fit")
