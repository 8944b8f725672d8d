# Writes graded12_sex.csv: the expected-score effect sizes of mirt for the simulated data, with q5 to q8 as the anchor.

common <- new.env()
sys.source("../common.R", common)

data <- common$read_data("graded12")
responses <- common$get_responses(data)
# mirt takes the first group in alphabetical order as the reference.
group <- ifelse(data$sex == "male", "1_male", "2_female")
fit <- mirt::multipleGroup(
  responses, 1, group,
  itemtype = "graded", invariance = c(paste0("q", 5:8), "free_means", "free_var"), TOL = 1e-8, quadpts = 121,
  verbose = FALSE, technical = list(theta_lim = c(-8, 8), NCYCLES = 20000)
)
stopifnot(mirt::extract.mirt(fit, "converged"))

scores <- mirt::fscores(fit, quadpts = 121, theta_lim = c(-8, 8))
focal_scores <- scores[data$sex == "female", , drop = FALSE]
item_sizes <- mirt::empirical_ES(fit, Theta.focal = focal_scores)
scale_sizes <- mirt::empirical_ES(fit, Theta.focal = focal_scores, DIF = FALSE)
compute_drf <- function(...) mirt::DRF(fit, best_fitting = TRUE, quadpts = 801, theta_lim = c(-8, 8), ...)
item_drf <- compute_drf(DIF = TRUE)
scale_drf <- compute_drf()

# A row without an item describes the scale.
build_item_rows <- function(measure, value) data.frame(item = colnames(responses), measure, value = c(value))
build_scale_rows <- function(measure, value) data.frame(item = "", measure, value)
scale_measures <- c("STDS", "UTDS", "UETSDS", "ETSSD")
common$write_significant(rbind(
  build_item_rows("sids", item_sizes$SIDS), build_item_rows("uids", item_sizes$UIDS),
  build_item_rows("essd", item_sizes$ESSD),
  build_scale_rows(tolower(scale_measures), scale_sizes$Value[match(scale_measures, scale_sizes[[1]])]),
  build_item_rows("sdrf", item_drf$sDIF), build_item_rows("udrf", item_drf$uDIF),
  build_scale_rows(c("sdrf", "udrf"), c(scale_drf$sDRF, scale_drf$uDRF))
), ".", "graded12_sex")
