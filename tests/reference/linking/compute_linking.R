# Writes graded12_sex/: separate calibrations, linking constants, DFIT indices and areas for the simulated data.
# `items` is always a named list with one vector (a, b1, b2, ...) per item.
# `constants` is (A, B), where theta_reference = A * theta_focal + B.

common <- new.env()
sys.source("../common.R", common)
irt <- new.env()
sys.source("../irt/irt_models.R", irt)

linking_nodes <- seq(-4, 4, by = 0.1)
# For items with 1 to 4 thresholds.
ncdif_cutoffs <- c(0.006, 0.024, 0.054, 0.096)

extract_items <- function(model) {
  sapply(colnames(model$responses), simplify = FALSE, function(item) {
    irt$convert_to_thresholds(model, item, levels(model$group)[1])$values
  })
}

rescale_items <- function(items, constants) {
  lapply(items, function(item) c(item[1] / constants[1], constants[1] * item[-1] + constants[2]))
}

# The next three functions return one row per theta.
compute_cumulative <- function(item, theta) plogis(item[1] * outer(theta, item[-1], "-"))

compute_probabilities <- function(item, theta) {
  cbind(1, compute_cumulative(item, theta)) - cbind(compute_cumulative(item, theta), 0)
}

compute_expected_scores <- function(items, theta) sapply(items, function(item) rowSums(compute_cumulative(item, theta)))

get_slopes <- function(items) sapply(items, `[`, 1)

get_thresholds <- function(items) unlist(lapply(items, `[`, -1))

# Returns the constants with this `scale` that equate the mean thresholds.
equate_means <- function(reference, focal, scale) {
  c(scale, mean(get_thresholds(reference)) - scale * mean(get_thresholds(focal)))
}

link_mean_mean <- function(reference, focal) {
  equate_means(reference, focal, mean(get_slopes(focal)) / mean(get_slopes(reference)))
}

link_mean_sigma <- function(reference, focal) {
  equate_means(reference, focal, sd(get_thresholds(reference)) / sd(get_thresholds(focal)))
}

# Returns a linking method that minimises the weighted squared differences of `compute_curves` by Gauss-Newton, starting
# from the mean/mean constants. It stops unless a simplex search from (1, 0) agrees.
create_curve_method <- function(compute_curves, weights) {
  function(reference, focal) {
    compute_residuals <- function(constants) {
      c(sqrt(weights) * (compute_curves(rescale_items(focal, constants)) - compute_curves(reference)))
    }
    constants <- link_mean_mean(reference, focal)
    for (iteration in 1:200) {
      jacobian <- apply(diag(1e-5, 2), 2, function(offset) {
        (compute_residuals(constants + offset) - compute_residuals(constants - offset)) / 2e-5
      })
      step <- qr.solve(jacobian, compute_residuals(constants))
      constants <- constants - step
      if (max(abs(step)) < 1e-10) break
    }
    simplex <- optim(c(1, 0), function(trial) sum(compute_residuals(trial)^2), control = list(reltol = 1e-15))
    common$assert_close(constants, simplex$par, 1e-6)
    constants
  }
}

compute_category_curves <- function(items) do.call(cbind, lapply(items, compute_probabilities, linking_nodes))

compute_test_curve <- function(items) rowSums(compute_expected_scores(items, linking_nodes))

linking_methods <- list(
  mean_mean = link_mean_mean, mean_sigma = link_mean_sigma,
  haebara = create_curve_method(compute_category_curves, 1), stocking_lord = create_curve_method(compute_test_curve, 1),
  haebara_normal = create_curve_method(compute_category_curves, dnorm(linking_nodes)),
  stocking_lord_normal = create_curve_method(compute_test_curve, dnorm(linking_nodes))
)

compute_dfit <- function(reference, focal, theta, weights) {
  differences <- compute_expected_scores(focal, theta) - compute_expected_scores(reference, theta)
  weights <- weights / sum(weights)
  list(
    ncdif = colSums(weights * differences^2), cdif = colSums(weights * differences * rowSums(differences)),
    dtf = sum(weights * rowSums(differences)^2)
  )
}

# Returns one item's exact areas over the real line, from the antiderivative of the difference between its crossings.
compute_areas <- function(reference, focal) {
  compute_difference <- function(theta) rowSums(compute_cumulative(focal, theta) - compute_cumulative(reference, theta))
  integrate_curve <- function(item, theta) {
    rowSums(-plogis(-item[1] * outer(theta, item[-1], "-"), log.p = TRUE)) / item[1]
  }
  grid <- seq(-40, 40, by = 0.01)
  crossings <- vapply(which(diff(compute_difference(grid) > 0) != 0), function(index) {
    uniroot(compute_difference, grid[index + 0:1], tol = 1e-12)$root
  }, numeric(1))
  signed_area <- sum(reference[-1] - focal[-1])
  integrals <- c(0, integrate_curve(focal, crossings) - integrate_curve(reference, crossings), signed_area)
  c(signed_area = signed_area, unsigned_area = sum(abs(diff(integrals))))
}

write_table <- function(table, name) common$write_significant(table, "graded12_sex", name, digits = 10)

data <- common$read_data("graded12")
responses <- common$get_responses(data)
models <- lapply(c("male", "female"), function(level) {
  is_member <- data$sex == level
  irt$fit_model(irt$build_constrained_model(responses[is_member, ], factor(data$sex[is_member])))
})
write_table(common$map_rows(models, function(model) {
  replace(irt$tabulate_parameters(model), "group", levels(model$group))
}), "parameters")
write_table(common$map_rows(models, function(model) {
  irt$tabulate_fit(model, "graded")[c("group", "n", "loglik", "n_parameters")]
}), "fit")

reference <- extract_items(models[[1]])
focal <- extract_items(models[[2]])
item_names <- names(reference)
focal_scores <- drop(irt$evaluate_model(models[[2]])[[1]]$posteriors %*% irt$nodes)
mirt_scores <- mirt::fscores(
  irt$evaluate_in_mirt(models[[2]]),
  quadpts = length(irt$nodes), theta_lim = range(irt$nodes)
)
common$assert_close(focal_scores, mirt_scores, 1e-6)
write_table(data.frame(row = which(data$sex == "female"), eap = focal_scores), "focal_scores")

# Links on `linking_items`, and averages DFIT over the EAP scores and over the normal distribution.
link_calibrations <- function(method, linking_items) {
  constants <- linking_methods[[method]](reference[linking_items], focal[linking_items])
  linked <- rescale_items(focal, constants)
  nodes <- seq(-8, 8, by = 0.02)
  list(
    scale = constants[1], shift = constants[2], linked = linked,
    eap = compute_dfit(reference, linked, constants[1] * focal_scores + constants[2], rep(1, length(focal_scores))),
    normal = compute_dfit(reference, linked, constants[1] * nodes + constants[2], dnorm(nodes))
  )
}

# Each pass links on the items that the previous pass did not flag, so a flagged item can return.
purify_link <- function(method, average) {
  cutoffs <- ncdif_cutoffs[lengths(reference) - 1]
  linking_items <- item_names
  passes <- NULL
  for (pass in 1:20) {
    link <- link_calibrations(method, linking_items)
    flagged_items <- item_names[link[[average]]$ncdif > cutoffs]
    passes <- rbind(passes, data.frame(
      method, average, pass,
      n_link = length(linking_items), A = link$scale, B = link$shift, dtf = link[[average]]$dtf,
      margin = min(abs(link[[average]]$ncdif - cutoffs)), flagged = paste(flagged_items, collapse = " ")
    ))
    if (setequal(linking_items, setdiff(item_names, flagged_items))) {
      return(list(items = linking_items, passes = passes))
    }
    linking_items <- setdiff(item_names, flagged_items)
  }
  stop("Iterative linking did not converge in 20 passes")
}

constant_rows <- index_rows <- pass_rows <- NULL
for (method in names(linking_methods)) {
  purified <- purify_link(method, "eap")
  pass_rows <- rbind(pass_rows, purified$passes, purify_link(method, "normal")$passes)
  item_sets <- list(all = item_names, anchor = paste0("q", 5:8), purified = purified$items)
  for (set in names(item_sets)) {
    link <- link_calibrations(method, item_sets[[set]])
    constant_rows <- rbind(constant_rows, data.frame(
      method,
      link = set, n_link = length(item_sets[[set]]), A = link$scale, B = link$shift,
      dtf_eap = link$eap$dtf, dtf_normal = link$normal$dtf
    ))
    index_rows <- rbind(index_rows, data.frame(
      method,
      link = set, item = item_names, in_link = as.integer(item_names %in% item_sets[[set]]),
      ncdif_eap = link$eap$ncdif, cdif_eap = link$eap$cdif,
      ncdif_normal = link$normal$ncdif, cdif_normal = link$normal$cdif,
      t(mapply(compute_areas, reference, link$linked))
    ))
  }
}
write_table(constant_rows, "constants")
write_table(index_rows, "dfit")
write_table(pass_rows, "passes")
