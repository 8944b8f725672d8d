# Writes rasch12.csv: simulated Rasch responses of two groups, with DIF in four of twelve items.

set.seed(543)
group <- rep(c("reference", "focal"), each = 1000)
is_focal <- group == "focal"
difficulties <- c(-1.2, 0.4, 1.0, -0.4, 0, 1.4, -0.8, 0.7, -1.5, 0.2, -0.2, 1.1)
focal_shifts <- c(0, 0.4, 0, 0, 0.9, 0, 0, -0.5, 0, 0, 0.65, 0)

theta <- rnorm(length(group), mean = -0.5 * is_focal)
probabilities <- plogis(outer(theta, difficulties, "-") - outer(is_focal, focal_shifts))
responses <- matrix(rbinom(length(probabilities), 1, probabilities), nrow = length(group))
colnames(responses) <- paste0("y", seq_along(difficulties))
write.csv(data.frame(id = seq_along(group), group, responses), "rasch12.csv", quote = FALSE, row.names = FALSE)
