# Fits the multiple-group graded response model by Newton's method, and checks each log-likelihood with mirt.
# EM would need hundreds of cycles for each of several hundred models. Load this file with sys.source.
#
# A model is a list of `responses` (coded from 0), `group` (a factor, the reference first) and `parameters`, a table in
# mirt's order with one row per parameter and group. Rows with the same label are constrained to be equal, and a row
# without a label is fixed. Items are in slope-intercept form: logit P(y >= k) = a * theta + dk.

nodes <- seq(-8, 8, length.out = 121)

# Returns the model in which all item parameters are equal across groups, at its starting values.
build_constrained_model <- function(responses, group = factor(rep("all", nrow(responses)))) {
  item_rows <- do.call(rbind, lapply(colnames(responses), function(item) {
    steps <- seq_len(max(responses[, item], na.rm = TRUE))
    proportions <- sapply(steps, function(step) mean(responses[, item] >= step, na.rm = TRUE))
    data.frame(item, name = c("a", paste0("d", steps)), value = c(1.5, 1.3 * qlogis(proportions)))
  }))
  group_rows <- rbind(item_rows, data.frame(item = "trait", name = c("mean", "sd"), value = 0:1))
  parameters <- do.call(rbind, lapply(levels(group), function(level) cbind(group = level, group_rows)))
  is_latent <- parameters$item == "trait"
  parameters$label <- ifelse(
    is_latent, paste(parameters$name, parameters$group), paste(parameters$item, parameters$name)
  )
  parameters$label[is_latent & parameters$group == levels(group)[1]] <- NA
  list(responses = responses, group = group, parameters = parameters)
}

# Makes the slopes and the intercepts of `items` group-specific (TRUE) or equal across groups (FALSE).
set_group_specific <- function(model, items, slopes, intercepts) {
  is_selected <- model$parameters$item %in% items
  rows <- model$parameters[is_selected, ]
  suffixes <- ifelse(ifelse(rows$name == "a", slopes, intercepts), rows$group, "")
  model$parameters$label[is_selected] <- trimws(paste(rows$item, rows$name, suffixes))
  model
}

select_items <- function(model, items) {
  model$responses <- model$responses[, colnames(model$responses) %in% items]
  model$parameters <- model$parameters[model$parameters$item %in% c(items, "trait"), ]
  model
}

# Returns the probability of each category (rows) at each node, in a product form without cancellation in the tails.
compute_probabilities <- function(values) {
  logits <- rbind(Inf, outer(values[-1], values[1] * nodes, "+"), -Inf)
  lower <- logits[-nrow(logits), ]
  upper <- logits[-1, ]
  plogis(lower) * plogis(-upper) * -expm1(upper - lower)
}

# Returns one item's complete-data scores (one row per category and node; the last category is a missing response)
# and its expected complete-data Hessian, for the expected `counts` of each category at each node.
differentiate_item <- function(values, probabilities, counts) {
  category_count <- length(values)
  scores <- matrix(0, (category_count + 1) * length(nodes), category_count)
  hessian <- matrix(0, category_count, category_count)
  get_rows <- function(category) category + (category_count + 1) * (seq_along(nodes) - 1)
  ratios <- counts / probabilities
  for (step in seq_len(category_count - 1)) {
    logits <- values[1] * nodes + values[step + 1]
    jacobian <- cbind(nodes, diag(category_count - 1)[rep(step, length(nodes)), ])
    scores[get_rows(step), ] <- scores[get_rows(step), ] - jacobian * dlogis(logits) / probabilities[step, ]
    scores[get_rows(step + 1), ] <- scores[get_rows(step + 1), ] + jacobian * dlogis(logits) / probabilities[step + 1, ]
    curvature <- -dlogis(logits) * tanh(logits / 2) * (ratios[step + 1, ] - ratios[step, ])
    hessian <- hessian + crossprod(jacobian * curvature, jacobian)
  }
  list(scores = scores, hessian = hessian - crossprod(scores * c(rbind(counts, 0)), scores))
}

# Returns one group's log-likelihood and posteriors, and optionally its gradient and Hessian (Louis 1982).
evaluate_group <- function(responses, parameters, with_derivatives) {
  items <- split(parameters$value, parameters$item)[colnames(responses)]
  latent_mean <- parameters$value[parameters$name == "mean"]
  latent_sd <- parameters$value[parameters$name == "sd"]
  if (latent_sd <= 0 || any(unlist(lapply(items, function(values) diff(values[-1]))) >= 0)) {
    return(list(loglik = -Inf))
  }
  probabilities <- lapply(items, compute_probabilities)
  categories <- ifelse(is.na(responses), rep(lengths(items), each = nrow(responses)), responses) + 1
  log_prior <- dnorm(nodes, latent_mean, latent_sd, log = TRUE) + log(nodes[2] - nodes[1])
  log_joint <- matrix(log_prior, nrow(responses), length(nodes), byrow = TRUE)
  for (index in seq_along(items)) log_joint <- log_joint + rbind(log(probabilities[[index]]), 0)[categories[, index], ]
  joint <- exp(log_joint)
  posteriors <- joint / rowSums(joint)
  result <- list(loglik = sum(log(rowSums(joint))), posteriors = posteriors)
  if (!with_derivatives) {
    return(result)
  }

  cells <- which(posteriors > 1e-14, arr.ind = TRUE)
  weights <- posteriors[cells]
  scores <- matrix(0, nrow(cells), nrow(parameters))
  hessian <- matrix(0, nrow(parameters), nrow(parameters))
  for (index in seq_along(items)) {
    category_count <- length(items[[index]])
    columns <- which(parameters$item == names(items)[index])
    counts <- crossprod(outer(categories[, index], seq_len(category_count), "=="), posteriors)
    derivatives <- differentiate_item(items[[index]], probabilities[[index]], counts)
    hessian[columns, columns] <- derivatives$hessian
    scores[, columns] <- derivatives$scores[categories[cells[, 1], index] + (category_count + 1) * (cells[, 2] - 1), ]
  }
  z <- (nodes[cells[, 2]] - latent_mean) / latent_sd
  columns <- which(parameters$item == "trait")
  scores[, columns] <- cbind(z, z^2 - 1) / latent_sd
  hessian[columns, columns] <- colSums(weights * cbind(-1, -2 * z, -2 * z, 1 - 3 * z^2)) / latent_sd^2
  person_scores <- rowsum(scores * weights, cells[, 1])
  result$gradient <- colSums(person_scores)
  result$hessian <- hessian + crossprod(scores * sqrt(weights)) - crossprod(person_scores)
  result
}

evaluate_model <- function(model, with_derivatives = FALSE) {
  lapply(levels(model$group), function(level) {
    parameters <- model$parameters[model$parameters$group == level, ]
    evaluate_group(model$responses[model$group == level, ], parameters, with_derivatives)
  })
}

# Returns the model at its maximum, with `loglik` and `covariance` (one row and column per row of `parameters`).
maximize_likelihood <- function(model) {
  labels <- model$parameters$label
  is_free <- !is.na(labels)
  constraints <- 1 * outer(ifelse(is_free, labels, ""), unique(labels[is_free]), "==")
  set_values <- function(values) {
    model$parameters$value[is_free] <- (constraints %*% values)[is_free]
    model
  }
  sum_logliks <- function(evaluations) sum(sapply(evaluations, `[[`, "loglik"))
  values <- crossprod(constraints, model$parameters$value) / colSums(constraints)
  for (iteration in 1:100) {
    evaluations <- evaluate_model(set_values(values), with_derivatives = TRUE)
    loglik <- sum_logliks(evaluations)
    gradient <- information <- 0
    for (index in seq_along(evaluations)) {
      group_constraints <- constraints[model$parameters$group == levels(model$group)[index], ]
      gradient <- gradient + crossprod(group_constraints, evaluations[[index]]$gradient)
      information <- information - crossprod(group_constraints, evaluations[[index]]$hessian %*% group_constraints)
    }
    decomposition <- eigen(information, symmetric = TRUE)
    if (max(abs(gradient)) < 1e-6 && min(decomposition$values) > 1e-3) {
      model <- set_values(values)
      model$loglik <- loglik
      model$parameter_count <- ncol(constraints)
      model$covariance <- constraints %*% solve(information, t(constraints))
      return(model)
    }
    step <- decomposition$vectors %*% (crossprod(decomposition$vectors, gradient) / abs(decomposition$values))
    step <- step / max(1, abs(step))
    while (!isTRUE(sum_logliks(evaluate_model(set_values(values + step))) > loglik - 1e-9)) step <- step / 2
    values <- values + step
  }
  stop("Newton's method did not converge in 100 iterations")
}

# Returns the mirt object of `model` at its current values, without estimation.
evaluate_in_mirt <- function(model) {
  run_mirt <- function(...) {
    if (nlevels(model$group) == 1) {
      mirt::mirt(model$responses, 1, itemtype = "graded", verbose = FALSE, ...)
    } else {
      group <- factor(as.integer(model$group))
      mirt::multipleGroup(model$responses, 1, group, itemtype = "graded", verbose = FALSE, ...)
    }
  }
  parameters <- model$parameters
  table <- run_mirt(pars = "values")
  table$est <- !is.na(parameters$label)
  table$value <- ifelse(parameters$name == "sd", parameters$value^2, parameters$value)
  constraints <- Filter(function(rows) length(rows) > 1, unname(split(table$parnum, parameters$label)))
  for (rows in constraints) table$value[rows] <- mean(table$value[rows])
  run_mirt(
    pars = table, constrain = if (length(constraints)) constraints, TOL = NaN, quadpts = length(nodes),
    technical = list(theta_lim = range(nodes))
  )
}

fit_model <- function(model) {
  model <- maximize_likelihood(model)
  stopifnot(abs(mirt::extract.mirt(evaluate_in_mirt(model), "logLik") - model$loglik) < 1e-4)
  model
}

# Returns one item in one group as (a, b1, b2, ...), with the Jacobian with respect to all rows of `parameters`.
convert_to_thresholds <- function(model, item, group) {
  rows <- which(model$parameters$item == item & model$parameters$group == group)
  slope <- model$parameters$value[rows[1]]
  intercepts <- model$parameters$value[rows[-1]]
  jacobian <- matrix(0, length(rows), nrow(model$parameters))
  jacobian[, rows] <- cbind(c(1, intercepts / slope^2), rbind(0, diag(-1 / slope, length(intercepts))))
  list(values = c(slope, -intercepts / slope), jacobian = jacobian, rows = rows)
}

# Returns the estimates and standard errors of `items`. An item that is equal across groups has the group "all".
tabulate_parameters <- function(model, items = colnames(model$responses),
                                column_count = max(model$responses, na.rm = TRUE) + 1) {
  columns <- c("a", paste0("b", seq_len(column_count - 1)))
  do.call(rbind, lapply(items, function(item) {
    labels <- model$parameters$label[model$parameters$item == item]
    is_shared <- length(unique(labels)) <= length(labels) / nlevels(model$group)
    do.call(rbind, lapply(if (is_shared) levels(model$group)[1] else levels(model$group), function(level) {
      converted <- convert_to_thresholds(model, item, level)
      standard_errors <- sqrt(diag(converted$jacobian %*% model$covariance %*% t(converted$jacobian)))
      values <- c(converted$values[seq_len(column_count)], standard_errors[seq_len(column_count)])
      data.frame(item, group = if (is_shared) "all" else level, t(setNames(values, c(columns, paste0("se_", columns)))))
    }))
  }))
}

# Returns one row per group, with the log-likelihood and the latent mean and SD.
tabulate_fit <- function(model, name) {
  is_mean <- model$parameters$name == "mean"
  is_sd <- model$parameters$name == "sd"
  standard_errors <- sqrt(diag(model$covariance))
  data.frame(
    model = name, loglik = model$loglik, n_parameters = model$parameter_count, group = levels(model$group),
    n = c(table(model$group)), mean = model$parameters$value[is_mean], sd = model$parameters$value[is_sd],
    se_mean = standard_errors[is_mean], se_sd = standard_errors[is_sd]
  )
}

# Converts a converged mirt GPCM or Rasch `fit` to a model for tabulate_parameters and tabulate_fit. mirt's dk is the
# sum of the first k step intercepts, and it estimates a variance; the delta method gives their differences and the SD.
# `group_specific_items` names the items whose parameters differ between groups.
import_partial_credit <- function(fit, responses, group, group_specific_items = character()) {
  stopifnot(mirt::extract.mirt(fit, "converged"))
  table <- mirt::mod2values(fit)
  table <- table[grepl("^(a1|d|d[1-9]|MEAN_1|COV_11)$", table$name), ]
  model <- set_group_specific(build_constrained_model(responses, group), group_specific_items, TRUE, TRUE)
  stopifnot(nrow(table) == nrow(model$parameters))

  # A column of mirt's covariance is named after the numbers of all parameters that are constrained to it.
  covariance <- mirt::extract.mirt(fit, "vcov")
  numbers <- lapply(strsplit(colnames(covariance), ".", fixed = TRUE), function(parts) as.integer(parts[-1]))
  jacobian <- 1 * sapply(numbers, function(column_numbers) table$parnum %in% column_numbers)
  stopifnot(rowSums(jacobian) == table$est)
  values <- table$value
  later_steps <- grep("^d[2-9]$", table$name)
  values[later_steps] <- values[later_steps] - values[later_steps - 1]
  jacobian[later_steps, ] <- jacobian[later_steps, ] - jacobian[later_steps - 1, ]
  is_variance <- table$name == "COV_11"
  values[is_variance] <- sqrt(values[is_variance])
  jacobian[is_variance, ] <- jacobian[is_variance, ] / (2 * values[is_variance])

  model$parameters$value <- values
  model$covariance <- jacobian %*% covariance %*% t(jacobian)
  model$loglik <- mirt::extract.mirt(fit, "logLik")
  model$parameter_count <- ncol(covariance)
  model
}
