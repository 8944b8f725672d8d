//! Content hashes for cache keys. Structs are destructured exhaustively, so that a new field fails to compile until it
//! is hashed.

use serde_json::{Value, json};

use crate::data::{Covariate, CovariateValues, Dataset};
use crate::engine::Digest;

/// Hashes a value that is too large to be listed in a stage's options.
pub(super) fn compute_digest(value: &impl serde::Serialize) -> Digest {
    Digest::from_content(&serde_json::to_vec(value).expect("options serialise to JSON"))
}

/// Hashes what all groupings of a dataset share: the items, the coded responses and the survey design.
pub(super) fn hash_sample(Dataset { responses, covariates: _, survey }: &Dataset) -> Digest {
    let (items, values) = responses.as_parts();
    let survey_digest = survey.as_ref().map(|design| Digest::from_content(&design.to_bytes()));
    compute_digest(&(items, Digest::from_content(values), survey_digest))
}

/// The options that identify a covariate: its name, its labels and the hash of its values.
pub(super) fn describe_covariate(Covariate { name, values }: &Covariate) -> Value {
    match values {
        CovariateValues::Categorical { labels, level_indices } => {
            json!({"name": name, "labels": labels, "members": Digest::from_content(level_indices)})
        }
        CovariateValues::Continuous(values) => {
            // All NaN payloads mean "missing", and must hash equally.
            let to_bytes = |value: &f64| if value.is_nan() { [0xff; 8] } else { value.to_le_bytes() };
            json!({"name": name, "values": Digest::from_content(&values.iter().flat_map(to_bytes).collect::<Vec<u8>>())})
        }
    }
}
