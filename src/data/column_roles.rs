//! Infers a column's role from its name or variable label.

use itertools::Itertools;

/// The role of a column that is usually not an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ColumnRole {
    /// Identifies a person or a record.
    Id,
    /// A sampling weight.
    Weight,
    /// The wave or visit of a repeated measurement.
    Occasion,
    /// A total or another score that is computed from items.
    Total,
    /// A date, a status flag or a variable of the sampling design.
    Metadata,
    /// One option of a "check all that apply" question.
    Checkbox,
    /// A characteristic of persons.
    Background(Background),
}

/// A characteristic of persons. All but `Other` are standard groupings in DIF studies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Background {
    Sex,
    Age,
    Ethnicity,
    Education,
    Country,
    Language,
    Group,
    Income,
    Other,
}

/// Each role's keywords, and the substrings that indicate it in names without separators, such as `RIAGENDR`.
/// The first matching entry applies.
const KEYWORDS: [(ColumnRole, &str, &str); 15] = [
    (ColumnRole::Total, "total tot sum score mean avg average theta severity percentile rank", "total sumscore"),
    (ColumnRole::Weight, "weight weights wt wgt wght pweight sampwt fstuwt", "weight wgt wght wtmec wtint"),
    (
        ColumnRole::Metadata,
        "date timestamp duration progress finished complete completed consent psu strata stratum cluster booklet \
         block row rownames index unnamed ip ipaddress email latitude longitude channel captcha lastpage valid \
         attention check flag instance instrument filter",
        "psu mvstra jkrep jkcrep jkzone jkczone bookid idbook schoolid idschool idclass proxy intrp statr",
    ),
    (
        ColumnRole::Id,
        "id uid pid sid seqn case record person subject subj participant respondent serial",
        "caseid responseid subjid stuid studentid userid idstud idno",
    ),
    (ColumnRole::Occasion, "wave time timepoint visit event occasion session week", ""),
    (ColumnRole::Background(Background::Age), "age ages agegroup agegrp agecat alter edad", "ageyr"),
    (
        ColumnRole::Background(Background::Sex),
        "sex gender female male girl boy geschlecht sexo sexe",
        "gender gendr gndr itsex",
    ),
    (ColumnRole::Background(Background::Ethnicity), "race ethnicity ethnic hispanic", "ethnic reth"),
    (ColumnRole::Background(Background::Education), "education edu educ degree", "educ"),
    (ColumnRole::Background(Background::Country), "country cnt cntry nation nationality", "country cntry"),
    (ColumnRole::Background(Background::Language), "language lang", ""),
    (ColumnRole::Background(Background::Group), "group grp arm treatment condition diagnosis cohort", ""),
    (ColumnRole::Background(Background::Income), "income ses bmi", "income"),
    (
        ColumnRole::Background(Background::Other),
        "region state site center centre clinic school grade marital married employed employment year mode version form",
        "lang martl",
    ),
    // After the background words, since "marital status" describes a person.
    (ColumnRole::Metadata, "status", ""),
];

/// Text with more words is a question's wording, in which a keyword such as "time" does not indicate a role.
const MAX_NAME_WORDS: usize = 4;

/// The lower-case words of `text`, split at non-letters and where camel case starts a word.
pub(crate) fn split_words(text: &str) -> Vec<String> {
    let characters = text.chars().collect_vec();
    let is_same_word = |left: &char, right: &char| {
        left.is_alphabetic() && right.is_alphabetic() && !(left.is_lowercase() && right.is_uppercase())
    };
    let words = characters.chunk_by(is_same_word).filter(|word| word[0].is_alphabetic());
    words.map(|word| word.iter().collect::<String>().to_lowercase()).collect()
}

/// Whether `word` is in the space-separated `list`.
pub(crate) fn is_listed(word: &str, list: &str) -> bool {
    list.split_whitespace().contains(word)
}

/// The role that a column's `name` suggests.
pub(crate) fn classify_name(name: &str) -> Option<ColumnRole> {
    let words = split_words(name);
    if name.contains("___") || name.contains("(choice=") {
        return Some(ColumnRole::Checkbox);
    }
    if words.windows(2).any(|pair| pair == ["how", "old"]) {
        return Some(ColumnRole::Background(Background::Age));
    }
    let find_role = |words: &[String]| {
        KEYWORDS.iter().find_map(|&(role, keywords, substrings)| {
            let is_match = |word: &String| {
                is_listed(word, keywords) || substrings.split_whitespace().any(|substring| word.contains(substring))
            };
            words.iter().any(is_match).then_some(role)
        })
    };
    if words.len() <= MAX_NAME_WORDS && words.first().is_none_or(|first| first != "i" && first != "my") {
        return find_role(&words);
    }
    // A question such as "Please tell us your gender".
    let noun_phrase = &words[words.iter().position(|word| word == "your")? + 1..];
    find_role(noun_phrase)
        .filter(|role| noun_phrase.len() <= MAX_NAME_WORDS && matches!(role, ColumnRole::Background(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn column_names_are_classified_and_item_wordings_are_not() {
        for (name, expected) in [
            ("RIAGENDR", Some(ColumnRole::Background(Background::Sex))),
            ("Please tell us what is your gender?", Some(ColumnRole::Background(Background::Sex))),
            ("marital_status", Some(ColumnRole::Background(Background::Other))),
            ("Status", Some(ColumnRole::Metadata)),
            ("ResponseId", Some(ColumnRole::Id)),
            ("WTMEC2YR", Some(ColumnRole::Weight)),
            ("phq9_total", Some(ColumnRole::Total)),
            ("race___3", Some(ColumnRole::Checkbox)),
            ("I avoid school", None),
            ("How much do you agree? [I feel old for my age]", None),
            ("worried", None),
        ] {
            assert_eq!(classify_name(name), expected, "{name}");
        }
    }
}
