//! Response options and missing-value codes that questionnaires have in common.

use itertools::Itertools;

use crate::data::{CellValue, is_conventional_missing_code};

/// Response options in ascending order. A scale may use any subset of one list.
const ORDERED_OPTIONS: [&str; 17] = [
    "no|yes",
    "n|y",
    "nein|non|não|nee|ja|oui|sí|si|sim",
    "false|true",
    "wrong|incorrect|right|correct",
    "never|almost never|hardly ever|very rarely|rarely|seldom|occasionally|sometimes|fairly often|often|frequently|\
     usually|very often|very frequently|almost always|always",
    "completely disagree|totally disagree|strongly disagree|disagree strongly|disagree|moderately disagree|\
     somewhat disagree|slightly disagree|disagree a little|neutral|undecided|neither|neither agree nor disagree|\
     neither agree or disagree|neither disagree nor agree|agree a little|slightly agree|somewhat agree|\
     moderately agree|agree|agree strongly|strongly agree|totally agree|completely agree",
    "not at all|very little|a little|a little bit|slightly|somewhat|moderately|quite a bit|a lot|very|very much|\
     a great deal|extremely",
    "not at all|several days|more than half the days|nearly every day",
    "none of the time|a little of the time|some of the time|a good bit of the time|most of the time|all of the time",
    "none|absent|very mild|mild|moderate|severe|very severe|extreme",
    "very poor|very bad|poor|bad|fair|good|very good|excellent",
    "extremely dissatisfied|very dissatisfied|dissatisfied|somewhat dissatisfied|neutral|\
     neither satisfied nor dissatisfied|somewhat satisfied|satisfied|very satisfied|extremely satisfied",
    "extremely unlikely|very unlikely|unlikely|somewhat unlikely|neutral|neither likely nor unlikely|somewhat likely|\
     likely|very likely|extremely likely",
    "not at all important|not important|slightly important|somewhat important|moderately important|important|\
     very important|extremely important",
    "not true|not at all true|hardly true|somewhat true|moderately true|mostly true|certainly true|very true|\
     exactly true",
    "very inaccurate|moderately inaccurate|slightly inaccurate|neither accurate nor inaccurate|slightly accurate|\
     moderately accurate|very accurate",
];

/// The prefixes of labels that mean nonresponse, in English, Spanish, German, French, Portuguese, Italian and Dutch.
const NONRESPONSE_PREFIXES: &str = "don't know|dont know|do not know|i don't know|refus|not applicable|inapplicable|\
    does not apply|doesn't apply|no answer|no response|not answered|not asked|not reached|not administered|omitted|\
    prefer not|i prefer not|rather not|decline|can't choose|cannot say|can't say|no opinion|missing|skipped|unknown|\
    no procede|no aplica|no sabe|no sé|no contesta|ns/nc|weiß nicht|weiss nicht|keine angabe|nicht zutreffend|\
    ne sait pas|ne sais pas|je ne sais pas|sans objet|sans réponse|não sabe|não sei|não se aplica|non so|non sa|\
    non applicabile|weet niet|niet van toepassing";
/// Abbreviations and symbols that mean nonresponse only if they are the entire cell.
const NONRESPONSE_SYMBOLS: [&str; 8] = ["dk", "n/a", "dk/na", "iap", "?", "-", "--", "*"];

/// Whether `text`, a cell or a value label, indicates nonresponse.
pub(super) fn is_nonresponse_text(text: &str) -> bool {
    let CellValue::Text(text) = CellValue::new(text) else { return false };
    // A label such as "Does not apply to me at all" has a nonresponse prefix, but is the lowest category of a scale.
    let is_scale_end = text.contains("at all") || text.contains("to me");
    NONRESPONSE_SYMBOLS.contains(&text.as_str())
        || (!is_scale_end
            && text.split_whitespace().count() <= 5
            && NONRESPONSE_PREFIXES.split('|').any(|prefix| text.starts_with(prefix)))
}

/// Whether `number` is a conventional missing-value code of two or more digits, such as 77, 98 or -999.
pub(super) fn is_sentinel(number: f64) -> bool {
    number.abs() >= 10.0 && is_conventional_missing_code(number)
}

/// The index of the first list of options that contains all of `options`, with each option's rank in it.
pub(super) fn rank_options<'a>(options: impl Iterator<Item = &'a str>) -> Option<(usize, Vec<usize>)> {
    let options = options.map(|option| CellValue::new(option).to_string()).collect_vec();
    let rank_in_list =
        |list: &str| options.iter().map(|option| list.split('|').position(|word| word == option)).collect();
    ORDERED_OPTIONS.into_iter().enumerate().find_map(|(index, list)| Some(index).zip(rank_in_list(list)))
}

/// The number in an option such as "3 - Often" or "(1) Never".
pub(super) fn parse_leading_number(option: &str) -> Option<i32> {
    let option = option.trim_start_matches(['(', '[']);
    let (number, suffix) =
        option.split_at(option.find(|character: char| !character.is_ascii_digit()).unwrap_or(option.len()));
    // A second number indicates a range or a date, as in "18-24" and "2024-01-01".
    let is_range = suffix.chars().find(|character| character.is_alphanumeric()).is_some_and(char::is_numeric);
    number.parse().ok().filter(|&number| number <= 10 && !is_range)
}
