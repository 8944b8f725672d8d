# Writes mixed12_missing_region/: the GPCM and the Rasch (partial credit) model in three groups, estimated by mirt.
# Each is fitted with all items constrained, and with q3 group-specific.

common <- new.env()
sys.source("../common.R", common)
irt <- new.env()
sys.source("irt_models.R", irt)

data <- common$read_data("mixed12_missing")
responses <- common$get_responses(data) - 1
# mirt sorts the groups alphabetically, so north is its reference group too.
region <- factor(data$region, c("north", "south", "west"))
directory <- "mixed12_missing_region"

fit_in_mirt <- function(item_type, group_specific_items) {
  fit <- mirt::multipleGroup(
    responses, 1, region,
    itemtype = item_type, SE = TRUE, SE.type = "Oakes", optimizer = "NR", TOL = 1e-8, quadpts = 81, verbose = FALSE,
    invariance = c(setdiff(colnames(responses), group_specific_items), "free_means", "free_var"),
    technical = list(theta_lim = c(-8, 8), NCYCLES = 20000)
  )
  irt$import_partial_credit(fit, responses, region, group_specific_items)
}

fit_rows <- list()
for (item_type in c("gpcm", "Rasch")) {
  for (group_specific_items in list(character(), "q3")) {
    name <- paste(c(tolower(item_type), group_specific_items), collapse = "_")
    model <- fit_in_mirt(item_type, group_specific_items)
    common$write_rounded(irt$tabulate_parameters(model), directory, paste0(name, "_parameters"))
    fit_rows[[name]] <- irt$tabulate_fit(model, name)
  }
}
common$write_rounded(do.call(rbind, fit_rows), directory, "fit")
