# Times one job in mirt, TAM or lavaan, at their defaults: Rscript peers.R PACKAGE [JOB FILE]
# Prints the package's version, then "ready" once the data are read, then the job's seconds.
# FILE has a column `group`, whose first value in sorted order is the reference, and items coded from 0.

fit_constrained_model <- function(items, group, item_types = "graded", ...) {
  invariance <- c(names(items), "free_means", "free_var")
  mirt::multipleGroup(items, 1, group, itemtype = item_types, invariance = invariance, verbose = FALSE, ...)
}

# The sample statistics of `previous_fit` are reused, if it is given.
fit_mimic_model <- function(items, group, anchor, previous_fit = NULL, ...) {
  covariates <- as.data.frame(stats::model.matrix(~group)[, -1, drop = FALSE])
  model <- c(
    paste("f =~", paste(names(items), collapse = " + ")),
    paste(c("f", setdiff(names(items), anchor)), "~", paste(names(covariates), collapse = " + "))
  )
  run_sem <- function(...) {
    lavaan::sem(model, ordered = names(items), estimator = "WLSMV", conditional.x = TRUE, std.lv = TRUE, ...)
  }
  if (!is.null(previous_fit)) {
    return(run_sem(slot_data = previous_fit@Data, slot_sample_stats = previous_fit@SampleStats, ...))
  }
  run_sem(data = cbind(items, covariates), missing = if (anyNA(items)) "pairwise" else "listwise", ...)
}

jobs <- list(
  mirt = list(
    one_group = function(items, group) mirt::mirt(items, 1, itemtype = "graded", verbose = FALSE),
    multigroup = function(items, group) fit_constrained_model(items, group, SE = TRUE),
    guessing = function(items, group) {
      fit_constrained_model(items, group, ifelse(vapply(items, max, numeric(1)) == 1, "3PL", "gpcm"), SE = TRUE)
    },
    # mirt's Davidian curves allow no difference in group means, so this is its empirical histogram, without errors.
    flexible = function(items, group) {
      mirt::multipleGroup(
        items, 1, group,
        itemtype = "graded", invariance = names(items), dentype = "empiricalhist", verbose = FALSE
      )
    },
    likelihood_ratio = function(items, group) {
      fit <- fit_constrained_model(items, group)
      intercepts <- grep("^d", unique(mirt::mod2values(fit)$name), value = TRUE)
      for (parameters in list(intercepts, c("a1", intercepts))) {
        mirt::DIF(fit, parameters, scheme = "drop", verbose = FALSE)
      }
    },
    sibtest = function(items, group) {
      for (item in seq_along(items)) mirt::SIBTEST(items, group, suspect_set = item)
    }
  ),
  TAM = list(
    one_group = function(items, group) TAM::tam.mml.2pl(items, verbose = FALSE),
    gpcm = function(items, group) TAM::tam.mml.2pl(items, group = group, irtmodel = "GPCM", verbose = FALSE)
  ),
  lavaan = list(
    mimic = function(items, group) fit_mimic_model(items, group, names(items)[2:5]),
    # Reboucas and Cheng (2019): M-PA with three anchors, and M-IT, whose one-item anchors need no standard errors.
    replication = function(items, group) {
      first_fit <- fit_mimic_model(items, group, names(items)[c(5, 6, 8, 9)])
      for (indices in list(c(16, 17, 19, 20), c(27, 28, 30, 31))) {
        fit_mimic_model(items, group, names(items)[indices], first_fit)
      }
      for (anchor in names(items)) fit_mimic_model(items, group, anchor, first_fit, se = "none", test = "none")
    }
  )
)

arguments <- commandArgs(TRUE)
package <- arguments[1]
cat(format(utils::packageVersion(package)), "on R", format(getRversion()), "\n")
if (length(arguments) > 1) {
  suppressMessages(library(package, character.only = TRUE))
  data <- utils::read.csv(arguments[3])
  cat("ready\n")
  flush(stdout())
  job <- jobs[[package]][[arguments[2]]]
  seconds <- system.time(job(data[names(data) != "group"], factor(data$group)))
  cat("seconds", seconds[["elapsed"]], "\n")
}
