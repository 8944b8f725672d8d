# Compares anchor selection strategies by type I error rate and power. All data are simulated.
# Every strategy is followed by the same test: the MIMIC model's Wald test, unadjusted, at alpha = .05.
title: Anchor strategies compared
seed: 2015

data:
  # Twenty items, of which up to eight are shifted by half an SD in the focal group.
  design:
    simulate:
      replications: 250
      recovery: false
      conditions:
        items:
          binary: [
            {a: 1, b: -0.2}, {a: 1.5, b: 0.9}, {a: 2, b: -1.2}, {a: 0.8, b: 0.4}, {a: 1.25, b: 1.4},
            {a: 1, b: -0.7}, {a: 1.5, b: 0.1}, {a: 2, b: -0.2}, {a: 0.8, b: 0.9}, {a: 1.25, b: -1.2},
            {a: 1, b: 0.4}, {a: 1.5, b: 1.4}, {a: 2, b: -0.7}, {a: 0.8, b: 0.1}, {a: 1.25, b: -0.2},
            {a: 1, b: 0.9}, {a: 1.5, b: -1.2}, {a: 2, b: 0.4}, {a: 0.8, b: 1.4}, {a: 1.25, b: -0.7},
          ]
          graded: [
            {a: 1, b: [-1.12, -0.12, 0.88]}, {a: 1.5, b: [-0.46, 0.54, 1.54]},
            {a: 2, b: [-1.72, -0.72, 0.28]}, {a: 0.8, b: [-0.76, 0.24, 1.24]},
            {a: 1.25, b: [-0.16, 0.84, 1.84]}, {a: 1, b: [-1.42, -0.42, 0.58]},
            {a: 1.5, b: [-0.94, 0.06, 1.06]}, {a: 2, b: [-1.12, -0.12, 0.88]},
            {a: 0.8, b: [-0.46, 0.54, 1.54]}, {a: 1.25, b: [-1.72, -0.72, 0.28]},
            {a: 1, b: [-0.76, 0.24, 1.24]}, {a: 1.5, b: [-0.16, 0.84, 1.84]},
            {a: 2, b: [-1.42, -0.42, 0.58]}, {a: 0.8, b: [-0.94, 0.06, 1.06]},
            {a: 1.25, b: [-1.12, -0.12, 0.88]}, {a: 1, b: [-0.46, 0.54, 1.54]},
            {a: 1.5, b: [-1.72, -0.72, 0.28]}, {a: 2, b: [-0.76, 0.24, 1.24]},
            {a: 0.8, b: [-0.16, 0.84, 1.84]}, {a: 1.25, b: [-1.42, -0.42, 0.58]},
          ]
        focal_mean: [0, -0.5]
        dif:
          "0%": []
          "10% one way": [{items: y1..y2, b: 0.5}]
          "20% one way": [{items: y1..y4, b: 0.5}]
          "30% one way": [{items: y1..y6, b: 0.5}]
          "40% one way": [{items: y1..y8, b: 0.5}]
          "10% balanced": [{items: y1..y1, b: 0.5}, {items: y2..y2, b: -0.5}]
          "20% balanced": [{items: y1..y2, b: 0.5}, {items: y3..y4, b: -0.5}]
          "30% balanced": [{items: y1..y3, b: 0.5}, {items: y4..y6, b: -0.5}]
          "40% balanced": [{items: y1..y4, b: 0.5}, {items: y5..y8, b: -0.5}]
      groups:
        reference: {n: 500}
        focal: {n: 500, mean: $focal_mean}
      items: $items
      dif: $dif

  # The central condition of Rebouças & Cheng (2019): one of 34 dichotomous items has DIF.
  paper:
    simulate:
      replications: 1000
      recovery: false
      groups:
        reference: {n: 500}
        focal: {n: 500}
      items:
        - {a: 1, b: 0, dif: {focal: {b: 0.5}}}
        - grid: {a: [0.5, 1, 2], b: {from: -2.5, to: 2.5, by: 0.5}}

models:
  mimic: {kind: mimic}

anchors:
  effect_size: {strategy: effect_size}
  all_other: {strategy: all_other}
  purify: {strategy: purify}
  cluster: {strategy: cluster}
  m_it: {strategy: iterative_mimic}
  m_it_es: {strategy: iterative_mimic, rank_by: mimic_es}
  m_it_z: {strategy: iterative_mimic, rank_by: z}
  max_a: {strategy: max_a}
  rank: {strategy: rank}
  forward: {strategy: forward}
  equal_means: {strategy: equal_means}
  gini: {strategy: gini}

tests:
  effect_size: {method: wald, anchor: effect_size, adjust: none}
  all_other: {method: wald, anchor: all_other, adjust: none}
  purify: {method: wald, anchor: purify, adjust: none}
  cluster: {method: wald, anchor: cluster, adjust: none}
  m_it: {method: wald, anchor: m_it, adjust: none}
  m_it_es: {method: wald, anchor: m_it_es, adjust: none}
  m_it_z: {method: wald, anchor: m_it_z, adjust: none}
  max_a: {method: wald, anchor: max_a, adjust: none}
  rank: {method: wald, anchor: rank, adjust: none}
  forward: {method: wald, anchor: forward, adjust: none, data: design}
  equal_means: {method: wald, anchor: equal_means, adjust: none}
  gini: {method: wald, anchor: gini, adjust: none}

summaries:
  false_positives:
    title: "Type I error rate: the proportion of DIF-free items that are flagged"
    data: design
    where: {has_dif: false}
    by: &cells [items, focal_mean, dif, anchor]
    across: anchor
  power:
    title: "Power: the proportion of DIF items that are flagged"
    data: design
    where: {has_dif: true}
    by: *cells
    across: anchor
  clean_anchors:
    title: The proportion of anchors that contain no DIF item
    data: design
    table: anchor_accuracy
    by: *cells
    across: anchor
  paper:
    title: Type I error rates and power in the design of Rebouças & Cheng (2019)
    data: paper
    by: [anchor, has_dif]
    across: has_dif

reports:
  report: {template: anchor_strategies/report.md}
