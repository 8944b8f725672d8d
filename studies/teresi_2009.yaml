# Teresi, J. A., Ocepek-Welikson, K., Kleinman, M., et al. (2009). Analysis of differential item functioning in the
# depression item bank from the Patient Reported Outcome Measurement Information System (PROMIS): An item response
# theory approach. Psychology Science Quarterly, 51(2), 148-180.
#
# The CSV files in teresi_2009/ contain the paper's Tables 1-3 and the values in its text, model-transcribed.
# The paper's response data are not included. It reports no latent SDs, so they are assumed to be 1.
title: Teresi et al. (2009), replicated without its responses
seed: 2009

data:
  # (a) The published parameters and test statistics
  paper_gender:
    parameters: teresi_2009/gender.csv
    statistics: teresi_2009/gender_tests.csv
    wordings: teresi_2009/items.csv
    grouping: gender
    reference: male
    groups: &gender {male: {n: 356, mean: -0.55}, female: {n: 379, mean: -0.27}}
  paper_education:
    parameters: teresi_2009/education.csv
    statistics: teresi_2009/education_tests.csv
    wordings: teresi_2009/items.csv
    grouping: education
    reference: college_degree
    groups: &education {college_degree: {n: 217, mean: -0.49}, some_college: {n: 518, mean: -0.38}}
  paper_age:
    parameters: teresi_2009/age.csv
    statistics: teresi_2009/age_tests.csv
    wordings: teresi_2009/items.csv
    grouping: age
    reference: under_65
    groups: &age {under_65: {n: 533, mean: -0.23}, 65_and_over: {n: 201, mean: -0.84}}

  # (c) 100 samples simulated from those parameters, at the published sample sizes
  repeats_gender:
    simulate:
      <<: &repeats {replications: 100, recovery: false, wordings: teresi_2009/items.csv}
      grouping: gender
      groups: *gender
      items: [{file: teresi_2009/gender.csv}]
  repeats_education:
    simulate: {<<: *repeats, grouping: education, groups: *education, items: [{file: teresi_2009/education.csv}]}
  repeats_age:
    simulate: {<<: *repeats, grouping: age, groups: *age, items: [{file: teresi_2009/age.csv}]}

  # (b) The first of those samples, with three categories (never, rarely, more often) and with the lower two collapsed
  sample_gender: {from: repeats_gender, replication: 1}
  sample_education: {from: repeats_education, replication: 1}
  sample_age: {from: repeats_age, replication: 1}
  binary_gender: {from: sample_gender, recode: {1: 0}}
  binary_education: {from: sample_education, recode: {1: 0}}
  binary_age: {from: sample_age, recode: {1: 0}}

models:
  grm: {kind: graded, item_fit: true}
  mimic: {kind: mimic}

anchors:
  purified: {strategy: purify}
  lordif: {strategy: purify, alpha: 0.01, each_hypothesis: true}

tests:
  # (a)
  bonferroni: {method: reported, all_items_tested: true, adjust: bonferroni}
  bh: {method: reported, all_items_tested: true, adjust: bh}

  # The primary analysis, in (b) and (c)
  lr: {method: likelihood_ratio, model: grm, anchor: purified, adjust: bonferroni}
  lr_unadjusted:
    method: likelihood_ratio
    model: grm
    anchor: purified
    adjust: none
    data: [repeats_gender, repeats_education, repeats_age]
  dfit: {method: dfit, model: grm, anchor: purified}

  # The sensitivity analyses, in (b)
  sibtest:
    <<: &sensitivity {anchor: purified, adjust: bonferroni, data: &samples [sample_gender, sample_education, sample_age]}
    method: sibtest
    # With 735 persons and 63 score levels, few levels have the default minimum of 6 persons per group.
    min_persons: 2
  mantel: {<<: *sensitivity, method: mantel_haenszel}
  olr: {<<: *sensitivity, method: logistic}
  irt_olr: {<<: *sensitivity, method: logistic, match: irt, model: grm, anchor: lordif}
  mimic: {<<: *sensitivity, method: wald, model: mimic}

effects:
  # (a)
  as_printed: {kind: dfit, link: none, data: &paper [paper_gender, paper_education, paper_age]}
  relinked: {kind: dfit, data: *paper}
  # (b)
  magnitude: {kind: dfit, model: grm, data: *samples}
  impact: {kind: impact, test: lr, data: *samples}

# The paper gives the direction that its content experts expected for two items.
hypotheses:
  gender: {EDDEP16: female, EDDEP56: male}

published:
  figures: teresi_2009/figures.csv
  gender: teresi_2009/gender.csv
  education: teresi_2009/education.csv
  age: teresi_2009/age.csv

reports:
  report: {template: teresi_2009/report.md}
