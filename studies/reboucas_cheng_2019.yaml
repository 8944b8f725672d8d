# Rebouças, D. A., & Cheng, Y. (2019). Relationship between item characteristics and detection of
# differential item functioning under the MIMIC model. Psychological Test and Assessment Modeling.
#
# published.csv contains the paper's Tables 3-12 and the five power values in its text, model-transcribed.
title: Rebouças & Cheng (2019), replicated
seed: 2019

data:
  design:
    simulate:
      replications: 1000
      recovery: false
      conditions:
        delta_b: [0.3, 0.5, 0.7]
        a_dif: [0.5, 1, 2]
        b_dif: [-2.5, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2]
      groups:
        reference: {n: 500}
        focal: {n: 500}
      items:
        - {a: $a_dif, b: $b_dif, dif: {focal: {b: $delta_b}}}
        - grid: {a: [0.5, 1, 2], b: {from: -2.5, to: 2.5, by: 0.5}}

models:
  mimic: {kind: mimic}

anchors:
  # Part 1
  m_it: {strategy: iterative_mimic, size: 4}
  # Part 2: the items with b = -1, -0.5, 0.5 and 1, and a = 0.5, 1 or 2
  small: {strategy: fixed, items: [y5, y6, y8, y9]}
  medium: {strategy: fixed, items: [y16, y17, y19, y20]}
  large: {strategy: fixed, items: [y27, y28, y30, y31]}

tests:
  small: {method: wald, model: mimic, anchor: small, adjust: none}
  medium: {method: wald, model: mimic, anchor: medium, adjust: none}
  large: {method: wald, model: mimic, anchor: large, adjust: none}

summaries:
  table_3: &slope
    title: "The paper's Table 3: times in 1,000 that M-IT chose a DIF-free item, by its slope (shift 0.5)"
    where: {anchor: m_it, delta_b: 0.5, has_dif: false}
    table: anchor_rates
    by: [a_dif, item_a]
    across: item_a
    scale: 1000
    published: &slope_figures
      file: reboucas_cheng_2019/published.csv
      where: {source: Table 3}
      columns: {item_a: a_clean}
      digits: 0
      replications: 1000
  table_4: &difficulty
    title: "The paper's Table 4: times in 1,000 that M-IT chose a DIF-free item, by its difficulty (shift 0.5)"
    where: {anchor: m_it, delta_b: 0.5, has_dif: false}
    table: anchor_rates
    by: [a_dif, item_b]
    across: item_b
    scale: 1000
    published: &difficulty_figures
      file: reboucas_cheng_2019/published.csv
      where: {source: Table 4}
      columns: {item_b: b_clean}
      digits: 0
      replications: 1000
  table_5: &accuracy
    title: "The paper's Table 5: proportion of M-IT's anchors that were DIF-free (shift 0.5)"
    where: {anchor: m_it, delta_b: 0.5}
    table: anchor_accuracy
    by: [a_dif, b_dif]
    across: b_dif
    published: &accuracy_figures
      file: reboucas_cheng_2019/published.csv
      where: {source: Table 5}
      digits: 3
      replications: 1000
  table_6:
    title: "The paper's Table 6: type I error of M-PA, by the slopes of the anchor and of the DIF-free item"
    labels: &anchor_slope {a_anchor: {small: 0.5, medium: 1, large: 2}}
    where: {has_dif: false}
    by: [a_anchor, item_a]
    across: item_a
    published:
      file: reboucas_cheng_2019/published.csv
      where: {source: Table 6}
      columns: {item_a: a_clean}
      digits: 3
      replications: 1000
  table_7:
    <<: *slope
    title: "The paper's Table 7: times in 1,000 that M-IT chose a DIF-free item, by its slope (shift 0.3)"
    where: {anchor: m_it, delta_b: 0.3, has_dif: false}
    published: {<<: *slope_figures, where: {source: Table 7}}
  table_8:
    <<: *slope
    title: "The paper's Table 8: times in 1,000 that M-IT chose a DIF-free item, by its slope (shift 0.7)"
    where: {anchor: m_it, delta_b: 0.7, has_dif: false}
    published: {<<: *slope_figures, where: {source: Table 8}}
  table_9:
    <<: *difficulty
    title: "The paper's Table 9: times in 1,000 that M-IT chose a DIF-free item, by its difficulty (shift 0.3)"
    where: {anchor: m_it, delta_b: 0.3, has_dif: false}
    published: {<<: *difficulty_figures, where: {source: Table 9}}
  table_10:
    <<: *difficulty
    title: "The paper's Table 10: times in 1,000 that M-IT chose a DIF-free item, by its difficulty (shift 0.7)"
    where: {anchor: m_it, delta_b: 0.7, has_dif: false}
    published: {<<: *difficulty_figures, where: {source: Table 10}}
  table_11:
    <<: *accuracy
    title: "The paper's Table 11: proportion of M-IT's anchors that were DIF-free (shift 0.3)"
    where: {anchor: m_it, delta_b: 0.3}
    published: {<<: *accuracy_figures, where: {source: Table 11}}
  table_12:
    <<: *accuracy
    title: "The paper's Table 12: proportion of M-IT's anchors that were DIF-free (shift 0.7)"
    where: {anchor: m_it, delta_b: 0.7}
    published: {<<: *accuracy_figures, where: {source: Table 12}}
  power:
    title: Power of M-PA
    labels: *anchor_slope
    where: {has_dif: true}
    by: [delta_b, a_anchor, a_dif, b_dif]
    across: b_dif
    published:
      file: reboucas_cheng_2019/published.csv
      where: {measure: power}
      digits: 2
      replications: 1000

reports:
  report: {template: reboucas_cheng_2019/report.md}
