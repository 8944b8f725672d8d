# The complete analysis of Teresi et al. (2009), applied to the PROMIS anxiety item bank.
# Pass the data file with --set data.sample_gender.file=PATH.
extends: ../../studies/extended/teresi_2009_wave1.yaml
title: The PROMIS anxiety bank, analysed as in Teresi et al. (2009)

data:
  paper_gender: null
  paper_education: null
  paper_age: null
  repeats_gender: null
  repeats_education: null
  repeats_age: null
  sample_gender:
    items: R1..R29
    wordings: null
    groups: {gender: {labels: {0: male, 1: female}}}
  sample_education: {groups: {education: {reference: 0}}}
  sample_age: {groups: {age: {cut: null}}}

tests: {bonferroni: null, bh: null, lr_unadjusted: null}
effects: {as_printed: null, relinked: null}
hypotheses: null
published: null
reports: {report: {template: dif}}
