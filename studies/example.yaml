# Simulated responses of 1,200 persons to twelve items. By design q1 has uniform and q2 nonuniform
# DIF by sex, q3 has DIF in the west, and q4 has DIF by age.
title: DIF by sex and region in a simulated questionnaire

data:
  survey:
    file: example.csv
    simulated: true
    id: id
    items: q1..q12
    categories: [0, 1, 2, 3]
    groups:
      sex: {reference: male}
      region: {reference: north}

models:
  grm: {kind: graded, item_fit: true}
  mimic: {kind: mimic}

tests:
  irt: {method: likelihood_ratio, model: grm, primary: true}
  mimic: {method: wald, model: mimic}  # a sensitivity analysis

effects:
  impact: {kind: impact, test: irt}
