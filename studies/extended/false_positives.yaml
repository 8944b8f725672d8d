# The type I error rate of each method when no item has DIF, with equal latent means and with a difference of 0.5 SD.
title: Type I error rates of every method, simulated without DIF
seed: 4

data:
  no_dif:
    simulate:
      replications: 300
      recovery: false
      conditions:
        thresholds:
          binary: [-1.2, -0.6, 0, 0.6, 1.2]
          graded: [[-2, -1, 0], [-1.5, -0.5, 0.5], [-1, 0, 1], [-0.5, 0.5, 1.5], [0, 1, 2]]
        focal_mean: [0, -0.5]
      groups:
        reference: {n: 500}
        focal: {n: 500, mean: $focal_mean}
      items:
        - grid: {a: [0.7, 1.2, 1.7, 2.5], b: $thresholds}

models:
  grm: {kind: graded}
  mimic: {kind: mimic}

anchors:
  default: {strategy: all_other}

tests:
  likelihood_ratio: {method: likelihood_ratio, adjust: none}
  wald: {method: wald, model: grm, adjust: none}
  mimic: {method: wald, model: mimic, adjust: none}
  mantel_haenszel: {method: mantel_haenszel, adjust: none}
  mh_uncorrected: {method: mantel_haenszel, continuity: false, adjust: none}
  sibtest: {method: sibtest, crossing: true, adjust: none}
  sibtest_2: {method: sibtest, min_persons: 2, adjust: none}
  logistic: {method: logistic, adjust: none}
  irt_olr: {method: logistic, match: irt, adjust: none}
  dfit: {method: dfit}

summaries:
  false_positives:
    title: Type I error rates at alpha = .05
    by: [test, hypothesis, thresholds, focal_mean]
    across: focal_mean
  by_slope:
    title: Type I error rates by the item's slope, where the groups' means differ
    where: {focal_mean: -0.5}
    by: [test, hypothesis, thresholds, item_a]
    across: item_a

reports:
  report: {template: simulation}
