# Teresi et al. (2009) on the real responses, for users who have access to the PROMIS Wave 1 file.
#
# Save the rows of the persons who completed the full depression bank as wave1.csv in this directory, or pass
# --set data.sample_gender.file=PATH. The file must have the 32 items, coded 1 (never) to 5 (always), and the
# columns gender (male or female), education (college_degree or some_college) and age (in years).
# Part (b) of the report then uses those responses. Parts (a) and (c) are unchanged.
extends: ../teresi_2009.yaml
title: Teresi et al. (2009), reanalysed

data:
  sample_gender:
    from: null
    replication: null
    file: wave1.csv
    items: [
      EDDEP03, EDDEP04, EDDEP05, EDDEP06, EDDEP07, EDDEP09, EDDEP13, EDDEP14, EDDEP16, EDDEP17, EDDEP19,
      EDDEP21, EDDEP22, EDDEP23, EDDEP26, EDDEP27, EDDEP28, EDDEP29, EDDEP30, EDDEP31, EDDEP35, EDDEP36,
      EDDEP39, EDDEP41, EDDEP42, EDDEP44, EDDEP45, EDDEP46, EDDEP48, EDDEP50, EDDEP54, EDDEP56,
    ]
    wordings: ../teresi_2009/items.csv
    categories: [1, 2, 3, 4, 5]
    recode: {4: 3, 5: 3}
    groups: {gender: {reference: male}}
  sample_education:
    from: sample_gender
    replication: null
    groups: {education: {reference: college_degree}}
  sample_age:
    from: sample_gender
    replication: null
    groups: {age: {cut: 65, labels: {0: under_65, 1: 65_and_over}, reference: under_65}}
  # `1: null` removes the base spec's recoding of the simulated responses.
  binary_gender: &binary {recode: {1: null, 2: 1, 4: 3, 5: 3}}
  binary_education: *binary
  binary_age: *binary
