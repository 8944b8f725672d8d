# Writes psychotools_items.csv and psychotools_single_anchors.csv for the simulated data in rasch12.csv,
# by conditional maximum likelihood. Stops unless the criteria in common.R equal those of psychotools::anchor.

source("common.R")

data <- read.csv("rasch12.csv")
items <- setdiff(names(data), c("id", "group"))
# With the focal group first, a positive shift means that the item is more difficult for the focal group.
fits <- lapply(c("focal", "reference"), function(group) {
  psychotools::raschmodel(as.matrix(data[data$group == group, items]), reltol = 1e-14, maxit = 1000)
})

t_values <- shifts <- matrix(NA_real_, length(items), length(items), dimnames = list(items, items))
for (anchor_index in seq_along(items)) {
  tests <- psychotools::anchortest(fits[[1]], fits[[2]], select = anchor_index)$final_tests$test
  t_values[anchor_index, -anchor_index] <- tests$tstat
  shifts[anchor_index, -anchor_index] <- tests$coefficients
}
criteria <- compute_criteria(t_values, shifts)

# psychotools orders tied candidates at random, so the anchor must be identical in all replications.
select_forward_anchor <- function(range) {
  selections <- replicate(200, simplify = FALSE, {
    psychotools::anchor(fits[[1]], fits[[2]], class = "forward", select = "MTT", range = range)
  })
  anchors <- unique(lapply(selections, function(selection) sort(selection$anchor_items)))
  stopifnot(length(anchors) == 1, selections[[1]]$criteria == criteria$criterion)
  as.integer(seq_along(items) %in% anchors[[1]])
}
set.seed(1)
criteria$in_forward_default_range <- select_forward_anchor(c(0.1, 0.8))
criteria$in_forward_full_range <- select_forward_anchor(c(0, 1))

gini_selection <- psychotools::anchor(fits[[1]], fits[[2]], class = "constant", select = "Gini")
stopifnot(
  abs(gini_selection$criteria + criteria$gini) < 1e-10,
  gini_selection$anchor_items == which(criteria$in_gini_anchor == 1)
)

write_table(criteria, "psychotools_items.csv")
write_table(list_single_anchor_tests(t_values, shifts), "psychotools_single_anchors.csv")
