//! Simulated samples with known generating parameters.

use difstudy::data::{CovariateValues, Dataset, Responses};
use difstudy::dif::{AnchorRule, AnchorSelection, Comparison};
use difstudy::simulate::{Design, GroupDesign, ItemDesign};

/// Groups `g0`, `g1`, ... with these sizes and latent means, and items `y1`, `y2`, ... of four categories with unequal
/// slopes. Each item's thresholds are higher by its entry of `shifts` in every focal group.
pub fn create_design(groups: &[(usize, f64)], shifts: &[f64]) -> Design {
    let create_group = |(group, &(n, mean)): (usize, &(usize, f64))| {
        let create_item = |(item, shift): (usize, &f64)| {
            let location = 0.3 * (item % 5) as f64 - 0.6 + if group > 0 { *shift } else { 0.0 };
            ItemDesign { a: [1.6, 1.0, 2.6][item % 3], b: [-0.9, 0.0, 0.9].map(|offset| location + offset).to_vec() }
        };
        GroupDesign {
            label: format!("g{group}"),
            n,
            mean,
            sd: 1.0,
            items: shifts.iter().enumerate().map(create_item).collect(),
        }
    };
    Design {
        grouping: "group".into(),
        items: (1..=shifts.len()).map(|number| format!("y{number}")).collect(),
        groups: groups.iter().enumerate().map(create_group).collect(),
        missing: 0.0,
    }
}

/// The dataset with each response replaced by `edit(item, person, group, response)`.
pub fn edit_responses(dataset: &Dataset, edit: impl Fn(usize, usize, u8, u8) -> u8) -> Dataset {
    let (responses, CovariateValues::Categorical { level_indices, .. }) =
        (&dataset.responses, &dataset.covariates[0].values)
    else {
        panic!("the first covariate must be categorical")
    };
    let mut edited = Vec::new();
    for item in 0..responses.items().len() {
        edited.extend(
            (0..level_indices.len())
                .map(|person| edit(item, person, level_indices[person], responses.item_responses(item)[person])),
        );
    }
    Dataset { responses: Responses::new(responses.items(), level_indices.len(), edited), ..dataset.clone() }
}

pub fn select_default_anchor(comparison: &Comparison) -> AnchorSelection {
    AnchorRule::default().select(comparison).unwrap()
}
