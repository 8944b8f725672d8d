//! The coded item responses and covariates that all models and methods operate on.

use std::sync::Arc;

use ndarray::ArcArray2;

use super::SurveyDesign;

/// The code of a missing response in [`Responses`], and of a missing group in [`CovariateValues::Categorical`].
pub const MISSING: u8 = u8::MAX;

/// The minimum size of a group that is compared. In a smaller group most fits diverge, the asymptotic distributions of
/// the test statistics do not apply, and the responses could identify a person.
pub const MIN_GROUP_SIZE: usize = 20;

/// The minimum number of persons on which a reported response count, mean response or coefficient is based.
pub const MIN_REPORTED_COUNT: usize = MIN_GROUP_SIZE / 2;

/// The number of groups from which none is a natural reference, and pairwise results are too many to state.
pub const MANY_GROUPS: usize = 10;

/// Counts the elements of `bytes` that equal `value`.
pub fn count_byte(bytes: &[u8], value: u8) -> usize {
    // The count in a chunk fits in a `u8`, which lets the compiler vectorise the sum with one lane per byte.
    let count_chunk = |chunk: &[u8]| chunk.iter().fold(0, |sum: u8, &byte| sum.wrapping_add(u8::from(byte == value)));
    bytes.chunks(224).map(|chunk| usize::from(count_chunk(chunk))).sum()
}

/// One item of a test or questionnaire.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Item {
    /// The column name.
    pub name: String,
    /// The code or label of each category, from lowest to highest, including unobserved categories.
    pub categories: Vec<String>,
}

/// The response matrix: a zero-based category index, or [`MISSING`], for each item and person. Clones share the data.
#[derive(Clone, Debug, PartialEq)]
pub struct Responses {
    items: Arc<[Item]>,
    /// One row per item and one column per person.
    matrix: ArcArray2<u8>,
}

impl Responses {
    /// Creates the matrix from `responses` in item-major order: all responses to the first item, then to the second,
    /// and so on.
    ///
    /// # Panics
    /// If the length of `responses` is not `items.len() * person_count`.
    pub fn new(items: impl Into<Arc<[Item]>>, person_count: usize, responses: Vec<u8>) -> Self {
        let items = items.into();
        let matrix = ArcArray2::from_shape_vec((items.len(), person_count), responses)
            .expect("`responses` has one element for each item and person");
        Self { items, matrix }
    }

    /// The items, in index order.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The complete content, for hashing: the items, and all responses in item-major order.
    pub fn as_parts(&self) -> (&[Item], &[u8]) {
        let Self { items, matrix } = self;
        (items, matrix.as_slice().expect("the matrix is contiguous"))
    }

    /// The number of persons.
    pub fn person_count(&self) -> usize {
        self.matrix.ncols()
    }

    /// Each person's response to the item at `item_index`.
    pub fn item_responses(&self, item_index: usize) -> &[u8] {
        self.matrix.row(item_index).to_slice().expect("rows are contiguous")
    }

    /// The number of categories of the item at `item_index`.
    pub fn category_count(&self, item_index: usize) -> usize {
        self.items[item_index].categories.len()
    }

    /// Returns the submatrix of the given items and persons, in the given order.
    pub fn select(&self, item_indices: &[usize], person_indices: &[usize]) -> Self {
        let mut responses = Vec::with_capacity(item_indices.len() * person_indices.len());
        for &item_index in item_indices {
            let item_responses = self.item_responses(item_index);
            responses.extend(person_indices.iter().map(|&person| item_responses[person]));
        }
        let items: Vec<Item> = item_indices.iter().map(|&item_index| self.items[item_index].clone()).collect();
        Self::new(items, person_indices.len(), responses)
    }
}

/// Each person's value of one covariate.
#[derive(Clone, Debug, PartialEq)]
pub enum CovariateValues {
    /// A covariate that assigns each person to a group.
    Categorical {
        /// The group labels. The first is the reference group.
        labels: Vec<String>,
        /// Each person's index into `labels`, or [`MISSING`].
        level_indices: Vec<u8>,
    },
    /// A numeric covariate. Missing values are NaN.
    Continuous(Vec<f64>),
}

/// A person-level variable with respect to which items are tested for DIF. Specs and tables call it a grouping.
#[derive(Clone, Debug, PartialEq)]
pub struct Covariate {
    /// The name in the spec and in the tables.
    pub name: String,
    /// Each person's group or value.
    pub values: CovariateValues,
}

impl Covariate {
    /// Whether the value of the person at `person_index` is not missing.
    pub fn is_observed(&self, person_index: usize) -> bool {
        match &self.values {
            CovariateValues::Categorical { level_indices, .. } => level_indices[person_index] != MISSING,
            CovariateValues::Continuous(values) => !values[person_index].is_nan(),
        }
    }

    /// Returns the covariate restricted to the given persons, in the given order.
    pub fn select(&self, person_indices: &[usize]) -> Self {
        let values = match &self.values {
            CovariateValues::Categorical { labels, level_indices } => CovariateValues::Categorical {
                labels: labels.clone(),
                level_indices: person_indices.iter().map(|&person| level_indices[person]).collect(),
            },
            CovariateValues::Continuous(values) => {
                CovariateValues::Continuous(person_indices.iter().map(|&person| values[person]).collect())
            }
        };
        Self { name: self.name.clone(), values }
    }
}

/// The responses and covariates of one sample, read from a file or simulated.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    /// The item responses.
    pub responses: Responses,
    /// The covariates to test for DIF or to adjust for.
    pub covariates: Vec<Covariate>,
    /// The sampling design; `None` for a simple random sample.
    pub survey: Option<SurveyDesign>,
}
