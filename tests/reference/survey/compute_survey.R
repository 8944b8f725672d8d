# Writes the reference values for survey8.csv under its design, with survey, mirt and lavaan.

common <- new.env()
sys.source("../common.R", common)

data <- common$read_data("survey8")
items <- colnames(common$get_responses(data))
anchor <- items[5:8]
data$female <- as.numeric(data$sex == "female")
data$total <- rowSums(data[items])
design <- survey::svydesign(~psu, strata = ~stratum, weights = ~weight, data = data, nest = TRUE)
jackknife <- survey::as.svrepdesign(design, type = "JKn", mse = TRUE)

write_table <- function(table, name) common$write_significant(table, ".", name)

# Returns `estimate(persons, weights)` with its standard errors from one refit for each replicate of `replicates`.
refit_replicates <- function(estimate, replicates = jackknife) {
  result <- survey::withReplicates(replicates, function(weights, persons) {
    estimate(persons[weights > 0, ], weights[weights > 0] / mean(weights[weights > 0]))
  })
  data.frame(name = names(coef(result)), estimate = unname(coef(result)), se = unname(survey::SE(result)))
}

fit_graded <- function(persons, weights, groups, shared) {
  mirt::multipleGroup(
    persons[items], 1, groups, itemtype = "graded", invariance = c(shared, "free_means", "free_var"),
    survey.weights = weights, quadpts = 61, TOL = 1e-7, technical = list(NCYCLES = 5000), verbose = FALSE
  )
}

# The graded model in which the items outside the anchor are group-specific. Names are group:item:parameter.
estimate_irt <- function(persons, weights) {
  fit <- fit_graded(persons, weights, factor(persons$female), anchor)
  groups <- setNames(mirt::coef(fit, IRTpars = TRUE, simplify = TRUE), c("male", "female"))
  flatten <- function(group, selected, label) {
    values <- groups[[group]]$items[selected, ]
    setNames(c(values), paste(label, rownames(values)[row(values)], colnames(values)[col(values)], sep = ":"))
  }
  c(
    flatten("male", anchor, "all"), flatten("male", items[1:4], "male"), flatten("female", items[1:4], "female"),
    "female::mean" = groups$female$means[[1]], "female::sd" = sqrt(groups$female$cov[[1]])
  )
}

# The MIMIC model with direct effects outside the anchor. With "frequency", the diagonal weight matrix is that of the
# population, as it is when rows are repeated. lavaan's default also puts the squared weights into it.
estimate_mimic <- function(persons, weights, weight_type = "frequency") {
  model <- c(paste("f =~", paste(items, collapse = " + ")), paste(c("f", items[1:4]), "~ female"))
  fit <- lavaan::sem(
    model, cbind(persons[c(items, "female")], weights), ordered = items, std.lv = TRUE, estimator = "WLSMV",
    conditional.x = TRUE, sampling.weights = "weights", sampling.weights.type = weight_type, se = "none", test = "none"
  )
  unclass(lavaan::coef(fit))
}

# The standardised mean difference: the focal group's item mean minus the reference group's at the same total score.
estimate_smd <- function(persons, weights) {
  sum_cells <- function(values) tapply(weights * values, list(persons$total, persons$female), sum)
  sizes <- sum_cells(1)
  sapply(items, function(item) {
    means <- sum_cells(persons[[item]]) / sizes
    weighted.mean(means[, 2] - means[, 1], ifelse(is.na(means[, 1] + means[, 2]), 0, sizes[, 2]))
  })
}

# The ordinal regression of each item on the total score and the group, with the Rao-Scott likelihood-ratio test.
fit_regressions <- function(design) {
  common$map_rows(items, function(item) {
    formula <- as.formula(sprintf("factor(%s) ~ total + female", item))
    fit <- do.call(survey::svyolr, list(formula, quote(design), control = list(reltol = 1e-14, maxit = 1000)))
    data.frame(item, estimate = coef(fit)[["female"]], se = sqrt(vcov(fit)["female", "female"]))
  })
}

# RMSD and MD of the regions from the pooled item parameters.
compute_deviations <- function() {
  fit <- fit_graded(data, data$weight / mean(data$weight), factor(data$region), items)
  nodes <- fit@Model$Theta
  common$map_rows(seq_along(fit@Data$groupNames), function(group) {
    model <- mirt::extract.group(fit, group)
    persons <- data[data$region == fit@Data$groupNames[group], ]
    curves <- lapply(seq_along(items), function(item) mirt::probtrace(mirt::extract.item(model, item), nodes))
    moments <- mirt::coef(model, simplify = TRUE)
    posterior <- Reduce(`*`, Map(function(curve, item) t(curve)[persons[[item]] + 1, ], curves, items))
    posterior <- sweep(posterior, 2, dnorm(nodes, moments$means, sqrt(moments$cov[[1]])), "*")
    posterior <- posterior * persons$weight / rowSums(posterior)
    density <- colSums(posterior) / sum(posterior)
    common$map_rows(seq_along(items), function(item) {
      residuals <- t(rowsum(posterior, persons[[items[item]]])) / colSums(posterior) - curves[[item]]
      data.frame(
        group = fit@Data$groupNames[group], item = items[item], rmsd = sqrt(sum(density * rowMeans(residuals^2))),
        score_difference = sum(density * residuals %*% 0:3), mean = moments$means[[1]]
      )
    })
  })
}

write_table(fit_regressions(design), "logistic")
write_table(fit_regressions(subset(design, region == "west" & stratum + psu != 5)), "logistic_domain")
write_table(refit_replicates(estimate_smd), "smd")
write_table(compute_deviations(), "rmsd")
mimic <- refit_replicates(estimate_mimic)
write_table(cbind(mimic, lavaan_default = unname(estimate_mimic(data, data$weight, "design"))), "mimic")
write_table(refit_replicates(estimate_irt), "irt")
