//! The tables of the effect `scores`, and the scoring of new responses from its stored parameters.

use itertools::{Itertools, izip};

use super::define_row;
use crate::data::names::{format_names, quote_text};
use crate::data::{Item, MISSING, NewSample, Responses};
use crate::dif::effects::ScoreEstimator;
use crate::models::irt::{EapEstimate, ItemFamily, ItemParameters};
use crate::numeric::distributions::compute_logit;

define_row! {
    /// A person's scores, in standard deviations of the reference group.
    "person_scores" [data, grouping, effect] pub struct AdjustedScoreRow {
        /// The person's row in the sample, from 1.
        pub row: usize,
        /// The person's identifier.
        pub id: Option<String>,
        /// The group's label.
        pub group: Option<String>,
        /// The score from the model in which every item is equal across groups.
        pub unadjusted: f64,
        /// Its standard error.
        pub unadjusted_se: f64,
        /// The score from the final model, in which the items with DIF have the parameters of the person's group.
        pub adjusted: f64,
        /// Its standard error.
        pub adjusted_se: f64,
        /// `unadjusted` as a T-score.
        pub unadjusted_t: f64,
        /// `adjusted` as a T-score.
        pub adjusted_t: f64,
    }

    /// The EAP score of a sum score.
    "conversions" [data, grouping, effect] pub struct ConversionRow {
        /// The group in the final model; `None` for the constrained model.
        pub group: Option<String>,
        /// The sum score.
        pub sum: i32,
        /// The posterior mean.
        pub score: f64,
        /// The posterior standard deviation.
        pub se: f64,
        /// The T-score.
        pub t: f64,
    }

    /// The parameters with which one response is scored.
    "scoring" [data, grouping, effect] pub struct ScoringRow {
        /// The group in the final model; `None` for the constrained model.
        pub group: Option<String>,
        /// The item's name.
        pub item: String,
        /// The response's code or label.
        pub response: String,
        /// Its category in the model, from 0.
        pub category: usize,
        /// Whether the item follows the partial credit model instead of the graded one.
        pub partial_credit: bool,
        /// The slope.
        pub a: f64,
        /// The intercept of the step into the category.
        pub d: f64,
        /// The guessing probability.
        pub c: f64,
        /// If the item is reversed, its lowest category before `recode`.
        pub reversal_min: Option<String>,
        /// If the item is reversed, its highest category before `recode`.
        pub reversal_max: Option<String>,
    }
}

/// `rows` are those of one item in one group.
fn build_item_parameters(rows: &[ScoringRow]) -> ItemParameters {
    let ScoringRow { a: slope, c: guessing, partial_credit, .. } = rows[0];
    let intercepts =
        rows.iter().dedup_by(|left, right| left.category == right.category).skip(1).map(|row| row.d).collect();
    let (family, auxiliary) = match partial_credit {
        _ if !guessing.is_nan() => (ItemFamily::ThreeParameter, vec![compute_logit(guessing)]),
        true => (ItemFamily::PartialCredit, Vec::new()),
        false => (ItemFamily::Graded, Vec::new()),
    };
    ItemParameters { family, slope, intercepts, auxiliary }
}

/// The model's category for each response in `responses`. `items` has the rows of each item.
fn recode_responses(responses: &Responses, items: &[&[ScoringRow]]) -> Result<Responses, String> {
    let (mut model_items, mut values) = (Vec::new(), Vec::new());
    for rows in items {
        let name = &rows[0].item;
        let index = responses.items().iter().position(|item| item.name == *name);
        let index = index.ok_or_else(|| format!("The item {} is missing. Add its column.", quote_text(name)))?;
        let codes = &responses.items()[index].categories;
        let categories = codes
            .iter()
            .map(|code| rows.iter().find(|row| row.response == *code).map(|row| row.category))
            .collect_vec();
        for &response in responses.item_responses(index) {
            let category = if response == MISSING { Some(MISSING.into()) } else { categories[usize::from(response)] };
            values.push(category.ok_or_else(|| {
                let (code, known) =
                    (quote_text(&codes[usize::from(response)]), format_names(rows.iter().map(|row| &row.response)));
                format!(
                    "The item {} has the response {code}, but the study had only {known}. Correct it.",
                    quote_text(name)
                )
            })? as u8);
        }
        let category_count = rows[rows.len() - 1].category + 1;
        model_items.push(Item {
            name: name.clone(),
            categories: (0..category_count).map(|category| category.to_string()).collect(),
        });
    }
    Ok(Responses::new(model_items, responses.person_count(), values))
}

/// Scores every person of `sample` from `rows`, the `scoring` table of one comparison. A person without a response has
/// no score, and one outside the study's groups has no adjusted score.
pub(crate) fn score_new_sample(
    sample: &NewSample,
    rows: &[ScoringRow],
    estimator: ScoreEstimator,
) -> Result<Vec<AdjustedScoreRow>, String> {
    let person_count = sample.responses.person_count();
    let get_label = |person: usize| sample.person_groups[person].as_ref();
    let mut scores: Vec<[Option<EapEstimate>; 2]> = vec![[None; 2]; person_count];
    let mut recoded = None;
    for group_rows in rows.chunk_by(|left, right| left.group == right.group) {
        let (group, items) =
            (group_rows[0].group.as_ref(), group_rows.chunk_by(|left, right| left.item == right.item).collect_vec());
        let responses: &Responses = match &recoded {
            Some(responses) => responses,
            None => recoded.insert(recode_responses(&sample.responses, &items)?),
        };
        let is_scored = |&person: &usize| {
            group.is_none_or(|group| get_label(person) == Some(group))
                && (0..items.len()).any(|item| responses.item_responses(item)[person] != MISSING)
        };
        let (persons, parameters) = (
            (0..person_count).filter(is_scored).collect_vec(),
            items.iter().copied().map(build_item_parameters).collect_vec(),
        );
        let estimates = estimator.estimate_traits(&parameters, responses, &persons);
        let estimates =
            estimates.ok_or("`estimator: group_eap` cannot score new responses. Run the study with `eap` or `wle`.")?;
        izip!(persons, estimates)
            .for_each(|(person, estimate)| scores[person][usize::from(group.is_some())] = Some(estimate));
    }
    Ok(scores
        .into_iter()
        .enumerate()
        .map(|(person, scores)| AdjustedScoreRow::new(person, get_label(person).cloned(), scores))
        .collect())
}
