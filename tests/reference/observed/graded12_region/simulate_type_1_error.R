# Writes sibtest_type_1_error.csv: rejection rates at .05 of the three-group statistics on simulated data without DIF.
# The items have the graded response parameters estimated for graded12.csv. The replications test the items in rotation.

source("compute_sibtest.R")

parameters <- read.csv("../../irt/graded12_pooled/parameters.csv")
thresholds <- as.matrix(parameters[c("b1", "b2", "b3")])
replication_count <- 2400

simulate_responses <- function(theta) {
  vapply(seq_len(nrow(parameters)), function(item_index) {
    latent_responses <- theta + rlogis(length(theta)) / parameters$a[item_index]
    findInterval(latent_responses, thresholds[item_index, ])
  }, integer(length(theta)))
}

conditions <- list(
  list(sizes = c(500, 500, 500), means = c(0, 0, 0)),
  list(sizes = c(500, 500, 500), means = c(0, -0.5, 0.5)),
  list(sizes = c(1000, 1000, 200), means = c(0, 0, 0)),
  list(sizes = c(1000, 1000, 200), means = c(0, -0.5, 0.5)),
  list(sizes = c(1000, 1000, 100), means = c(0, 0, 0)),
  list(sizes = c(1000, 1000, 100), means = c(0, -0.5, 0.5))
)

set.seed(1)
rows <- list()
for (condition in conditions) {
  group <- factor(rep(seq_along(condition$sizes), condition$sizes))
  p_values <- matrix(NA_real_, replication_count, 2, dimnames = list(NULL, c("mirt", "paired")))
  for (replication in seq_len(replication_count)) {
    responses <- simulate_responses(rnorm(length(group), condition$means[group]))
    item_index <- (replication - 1) %% ncol(responses) + 1
    pooled <- compute_sibtest(responses, group, item_index, pooled = TRUE, zero_fill = TRUE)
    if (pooled$min_usable_score_count < 3) {
      # mirt stops with an error if a contrast has fewer than 3 usable scores.
      pooled$p <- NA_real_
    } else if (replication <= 48) {
      stopifnot(abs(pooled$chi2 - run_mirt_sibtest(responses, group, item_index)$X2[1]) < 1e-8)
    }
    paired <- compute_sibtest(responses, group, item_index, pooled = FALSE, zero_fill = FALSE)
    p_values[replication, ] <- c(pooled$p, paired$p)
  }
  rows[[length(rows) + 1]] <- data.frame(
    sizes = paste(condition$sizes, collapse = " "), means = paste(condition$means, collapse = " "),
    statistic = colnames(p_values), test_count = colSums(!is.na(p_values)),
    rejection_rate = round(colMeans(p_values < 0.05, na.rm = TRUE), 4)
  )
}
write_table(do.call(rbind, rows), "sibtest_type_1_error.csv")
