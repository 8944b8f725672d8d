//! Each item's efficient, standardised case scores, summed within the segments of the grouping variable.
//!
//! An item's scores are regressed on those of each stratum's latent distribution and of the other items outside the
//! anchor, so that a change in those parameters is not attributed to the item (Neyman 1959). The residuals are
//! standardised by the item's expected information in the stratum, because their variance would otherwise change with
//! the trait.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::partition::Partition;
use crate::dif::{Comparison, ItemIndex};
use crate::models::EstimationStatus;
use crate::models::case_scores::CaseScores;
use crate::models::irt::IrtFit;
use crate::numeric::linalg::{Cholesky, select_entries};
use crate::numeric::simd::add_scaled;

/// The relative increase of the diagonal in a regression. The score of a floor with a proportion of 0 is constant.
const RIDGE: f64 = 1e-9;

/// The scores of the studied items. An item's functions are its standardised scores, the intercepts first, and then the
/// unstandardised score of a common shift of the intercepts.
pub(super) struct ItemScores {
    /// For each studied item, the indices of its standardised scores. The score of the shift follows them.
    pub ranges: Vec<Range<usize>>,
    /// The weighted sums, with a column for each segment.
    pub sums: DMatrix<f64>,
    /// For each studied item and each stratum, the sum of the products of the item's functions.
    pub cross_products: Vec<Vec<DMatrix<f64>>>,
    /// Under a survey design, a column for each person.
    pub by_person: DMatrix<f64>,
}

/// The coefficients of the regression of the variables `responses` on `predictors`, from their `cross_products`.
fn compute_regression_coefficients(
    cross_products: &DMatrix<f64>,
    predictors: &[usize],
    responses: &[usize],
) -> Result<DMatrix<f64>, EstimationStatus> {
    let rows = cross_products.select_rows(predictors);
    let mut matrix = rows.select_columns(predictors);
    matrix.set_diagonal(&(matrix.diagonal() * (1.0 + RIDGE)).add_scalar(RIDGE));
    Ok(Cholesky::new(&matrix).ok_or(EstimationStatus::NotIdentified)?.inverse() * rows.select_columns(responses))
}

impl ItemScores {
    /// `fit` has a group for each stratum of `partition`. The slopes are tested if `has_slopes`.
    pub fn new(
        comparison: &Comparison,
        fit: &IrtFit,
        partition: &Partition,
        [anchor, studied]: [&[ItemIndex]; 2],
        has_slopes: bool,
    ) -> Result<Self, EstimationStatus> {
        let (parameters, value_count) = (&fit.parameters, fit.parameters.value_count());
        let (latent, all_values) =
            (parameters.locate_latent_parameters().collect_vec(), (0..value_count).collect_vec());
        // Each stratum's regression on the latent scores, and the cross products of its residuals.
        let regress_stratum = |stratum: usize| {
            let products =
                fit.compute_group_scores(stratum, DMatrix::identity(value_count, value_count)).sum_cross_products();
            let coefficients = compute_regression_coefficients(&products, &latent, &all_values)?;
            let residual_products = &products - products.select_columns(&latent) * &coefficients;
            Ok((coefficients, residual_products))
        };
        let strata: Vec<_> = (0..partition.strata.len())
            .into_par_iter()
            .map(regress_stratum)
            .collect::<Result<_, EstimationStatus>>()?;
        let pooled_products: DMatrix<f64> = strata.iter().map(|(_, products)| products).sum();

        let list_offsets =
            |item: ItemIndex| (1..parameters.locate_item(item.index()).len()).chain(has_slopes.then_some(0));
        let list_values =
            |item: ItemIndex| list_offsets(item).map(move |offset| parameters.locate_item(item.index()).start + offset);
        let function_count = studied.iter().map(|&item| list_offsets(item).count() + 1).sum();
        let mut coefficients = vec![DMatrix::zeros(value_count, function_count); strata.len()];
        let (mut ranges, mut cross_products) = (Vec::<Range<usize>>::new(), Vec::new());
        for &item in studied {
            let (values, offsets) = (list_values(item).collect_vec(), list_offsets(item).collect_vec());
            let others = comparison
                .list_items_except(anchor)
                .into_iter()
                .filter(|&other| other != item)
                .flat_map(list_values)
                .collect_vec();
            let mut residuals =
                DMatrix::identity(values.len(), values.len()).insert_rows(values.len(), others.len(), 0.0);
            if !others.is_empty() {
                residuals.rows_mut(values.len(), others.len()).copy_from(&-compute_regression_coefficients(
                    &pooled_products,
                    &others,
                    &values,
                )?);
            }
            let (rows, start) = ([&values[..], &others].concat(), ranges.last().map_or(0, |range| range.end + 1));
            let mut item_products = Vec::new();
            for (stratum, ((latent_coefficients, products), coefficients)) in
                strata.iter().zip(&mut coefficients).enumerate()
            {
                let information = parameters
                    .item(stratum, item.index())
                    .compute_parameter_information(&parameters.latent_distribution(stratum));
                let root = select_entries(&information, &offsets, &offsets)
                    .cholesky()
                    .and_then(|factor| factor.l().try_inverse());
                let mut functions =
                    root.ok_or(EstimationStatus::NotIdentified)?.transpose().insert_column(values.len(), 0.0);
                functions.set_column(
                    values.len(),
                    &DVector::from_iterator(offsets.len(), offsets.iter().map(|&offset| f64::from(offset > 0))),
                );
                let functions = &residuals * functions;
                item_products.push(functions.transpose() * select_entries(products, &rows, &rows) * &functions);
                let latent_rows = -latent_coefficients.select_columns(&rows) * &functions;
                for (&row, entries) in
                    rows.iter().chain(&latent).zip(functions.row_iter().chain(latent_rows.row_iter()))
                {
                    coefficients.view_mut((row, start), (1, entries.len())).copy_from(&entries);
                }
            }
            ranges.push(start..start + values.len());
            cross_products.push(item_products);
        }

        let mut sums = DMatrix::zeros(function_count, partition.segments.len());
        let mut by_person =
            DMatrix::zeros(function_count, comparison.design().map_or(0, |_| comparison.person_count()));
        for (stratum, coefficients) in coefficients.into_iter().enumerate() {
            fit.compute_group_scores(stratum, coefficients).visit_cases(&mut |case| {
                for person in case.persons.iter().map(|&person| person as usize) {
                    let sum = &mut sums.as_mut_slice()[partition.person_segments[person] * function_count..]
                        [..function_count];
                    add_scaled(sum, comparison.weight(person), case.scores);
                    if !by_person.is_empty() {
                        by_person.column_mut(person).copy_from_slice(case.scores);
                    }
                }
            });
        }
        Ok(Self { ranges, sums, cross_products, by_person })
    }
}
