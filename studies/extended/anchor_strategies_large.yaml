# The comparison of anchor strategies with a seed and items that were not used to choose the default strategy,
# and four times the replications. The slopes were drawn from lognormal(0.25, 0.3), the locations from N(0, 0.9).
extends: ../anchor_strategies.yaml
title: Anchor strategies compared, on other items
seed: 2027

data:
  design:
    simulate:
      replications: 1000
      conditions:
        items: &items
          binary: [
            {a: 0.67, b: 0.8}, {a: 0.97, b: 0.1}, {a: 1.47, b: -0.1}, {a: 1.22, b: 0.9}, {a: 0.97, b: -1.2},
            {a: 0.79, b: 1.2}, {a: 1.2, b: 0.4}, {a: 1.07, b: -0.4}, {a: 0.98, b: -0.4}, {a: 1.28, b: 0.3},
            {a: 2.1, b: -1.3}, {a: 2.01, b: -2.1}, {a: 1.49, b: 0.5}, {a: 1.69, b: 1.5}, {a: 0.7, b: -0},
            {a: 1.83, b: 0.1}, {a: 1.07, b: 0.1}, {a: 1.32, b: -0.8}, {a: 1.3, b: 0.5}, {a: 1.06, b: 0.8},
          ]
          graded: [
            {a: 0.67, b: [-0.52, 0.48, 1.48]}, {a: 0.97, b: [-0.94, 0.06, 1.06]},
            {a: 1.47, b: [-1.06, -0.06, 0.94]}, {a: 1.22, b: [-0.46, 0.54, 1.54]},
            {a: 0.97, b: [-1.72, -0.72, 0.28]}, {a: 0.79, b: [-0.28, 0.72, 1.72]},
            {a: 1.2, b: [-0.76, 0.24, 1.24]}, {a: 1.07, b: [-1.24, -0.24, 0.76]},
            {a: 0.98, b: [-1.24, -0.24, 0.76]}, {a: 1.28, b: [-0.82, 0.18, 1.18]},
            {a: 2.1, b: [-1.78, -0.78, 0.22]}, {a: 2.01, b: [-2.26, -1.26, -0.26]},
            {a: 1.49, b: [-0.7, 0.3, 1.3]}, {a: 1.69, b: [-0.1, 0.9, 1.9]},
            {a: 0.7, b: [-1, -0, 1]}, {a: 1.83, b: [-0.94, 0.06, 1.06]},
            {a: 1.07, b: [-0.94, 0.06, 1.06]}, {a: 1.32, b: [-1.48, -0.48, 0.52]},
            {a: 1.3, b: [-0.7, 0.3, 1.3]}, {a: 1.06, b: [-0.52, 0.48, 1.48]},
          ]

  # A short scale: the first six of those items.
  short:
    simulate:
      replications: 1000
      recovery: false
      conditions:
        items:
          binary: [
            {a: 0.67, b: 0.8}, {a: 0.97, b: 0.1}, {a: 1.47, b: -0.1},
            {a: 1.22, b: 0.9}, {a: 0.97, b: -1.2}, {a: 0.79, b: 1.2},
          ]
          graded: [
            {a: 0.67, b: [-0.52, 0.48, 1.48]}, {a: 0.97, b: [-0.94, 0.06, 1.06]},
            {a: 1.47, b: [-1.06, -0.06, 0.94]}, {a: 1.22, b: [-0.46, 0.54, 1.54]},
            {a: 0.97, b: [-1.72, -0.72, 0.28]}, {a: 0.79, b: [-0.28, 0.72, 1.72]},
          ]
        focal_mean: [0, -0.5]
        dif:
          "0 of 6": []
          "1 of 6": [{items: y2, b: 0.5}]
          "2 of 6 one way": [{items: y2..y3, b: 0.5}]
          "2 of 6 balanced": [{items: y2, b: 0.5}, {items: y3, b: -0.5}]
      groups:
        reference: {n: 500}
        focal: {n: 500, mean: $focal_mean}
      items: $items
      dif: $dif

  # 10,000 persons, so that even very small differences are significant.
  large:
    simulate:
      replications: 250
      recovery: false
      conditions:
        items: *items
        focal_mean: [0, -0.5]
        dif:
          "0%": []
          "20% one way": [{items: y1..y4, b: 0.5}]
          "40% one way": [{items: y1..y8, b: 0.5}]
      groups:
        reference: {n: 5000}
        focal: {n: 5000, mean: $focal_mean}
      items: $items
      dif: $dif

summaries:
  false_positives_short:
    <<: &cells {by: [items, focal_mean, dif, anchor], across: anchor}
    title: Type I error rates with 6 items
    data: short
    where: {has_dif: false}
  power_short: {<<: *cells, title: Power with 6 items, data: short, where: {has_dif: true}}
  false_positives_large: {<<: *cells, title: "Type I error rates with 10,000 persons", data: large, where: {has_dif: false}}
  power_large: {<<: *cells, title: "Power with 10,000 persons", data: large, where: {has_dif: true}}
