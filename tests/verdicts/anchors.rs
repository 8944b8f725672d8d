//! Anchor strategies against values from R (tests/reference/anchors, tests/reference/irt) and against generating
//! parameters.

use difstudy::dif::anchors::{FixedAnchor, ForwardSelection, GiniAlignment, MaxSlopeAnchor, RankBasedAnchor};
use difstudy::dif::methods::{LikelihoodRatio, NonAnchorItems, Sibtest, Wald};
use difstudy::dif::{
    AnchorRule, AnchorSelection, Comparison, Hypothesis, ItemIndex, Method, Procedure, SampleItemIndex, Strategy,
};
use difstudy::models::Model;
use difstudy::simulate::draw;
use itertools::Itertools;

use crate::simulated::{create_design, edit_responses, select_default_anchor};
use crate::support::{
    GROUP, REGION, ReferenceRow, SEX, assert_close, assert_relatively_close, get_reference_path, get_statistic,
    load_binary34, load_dataset, load_graded12, read_rows,
};

fn select_anchor(comparison: &Comparison, strategy: Strategy, method: Method, model: Model) -> AnchorSelection {
    AnchorRule { strategy, method: Some(method), model: Some(model) }.select(comparison).unwrap()
}

fn select_rasch_anchor(strategy: Strategy) -> AnchorSelection {
    let comparison =
        Comparison::new(&load_dataset(&get_reference_path("anchors/rasch12.csv"), "y", |code| code, &[GROUP]), 0, &[]);
    select_anchor(&comparison, strategy, Method::Wald(Wald::default()), Model::Rasch {})
}

fn list_marked_items(rows: &[ReferenceRow], column: &str) -> Vec<ItemIndex> {
    rows.iter().positions(|row| row.parse_number(column) == 1.0).map(ItemIndex::new).collect()
}

#[test]
fn forward_matches_psychotools_and_mirt() {
    let selection = select_rasch_anchor(Strategy::Forward(ForwardSelection::default()));
    for file in ["psychotools_items.csv", "mirt_items.csv"] {
        let expected = read_rows(&get_reference_path(&format!("anchors/{file}")));
        assert_eq!(
            *selection.criterion,
            expected.iter().map(|row| row.parse_number("criterion")).collect_vec(),
            "{file}"
        );
        assert_eq!(selection.items, list_marked_items(&expected, "in_forward_full_range"), "{file}");
    }
}

#[test]
fn gini_matches_psychotools_and_mirt() {
    let selection = select_rasch_anchor(Strategy::Gini(GiniAlignment {}));
    // psychotools estimates by conditional likelihood; mirt, like difstudy, by marginal likelihood.
    for (file, tolerance) in [("psychotools_items.csv", 0.015), ("mirt_items.csv", 1e-5)] {
        let expected = read_rows(&get_reference_path(&format!("anchors/{file}")));
        selection
            .criterion
            .iter()
            .zip_eq(&expected)
            .for_each(|(&gini, row)| assert_close(gini, row.parse_number("gini"), tolerance, row));
        assert_eq!(selection.items, list_marked_items(&expected, "in_gini_anchor"), "{file}");
    }
}

#[test]
fn rank_and_max_a_match_the_order_of_mirts_statistics() {
    for (comparison, directory) in [(load_graded12(SEX), "graded12_sex"), (load_binary34(GROUP), "binary34_group")] {
        let [tests, parameters] = ["irtlr_all_other", "parameters"]
            .map(|name| read_rows(&get_reference_path(&format!("irt/{directory}/{name}.csv"))));
        let select = |strategy| {
            select_anchor(&comparison, strategy, Method::LikelihoodRatio(LikelihoodRatio::default()), Model::Graded {})
        };
        let take_smallest = |candidates: Vec<usize>, get_key: &dyn Fn(usize) -> f64| {
            candidates
                .into_iter()
                .sorted_by(|&left, &right| get_key(left).total_cmp(&get_key(right)))
                .take(4)
                .sorted()
                .map(ItemIndex::new)
                .collect_vec()
        };
        let get_ratio = |item: usize| tests[item].parse_number("G2_omnibus") / tests[item].parse_number("df_omnibus");
        assert_eq!(
            select(Strategy::Rank(RankBasedAnchor::default())).items,
            take_smallest((0..comparison.item_count()).collect(), &get_ratio)
        );
        let unflagged = tests.iter().positions(|row| row.parse_number("p_omnibus") >= 0.05).collect();
        assert_eq!(
            select(Strategy::MaxA(MaxSlopeAnchor::default())).items,
            take_smallest(unflagged, &|item| -parameters[item].parse_number("a"))
        );
    }
}

#[test]
fn sibtest_for_three_groups_matches_the_pairwise_definition_in_r() {
    let (comparison, procedure) =
        (load_graded12(REGION), Procedure { method: Method::Sibtest(Sibtest::default()), model: None });
    let findings = procedure.test_items(&comparison, &comparison.list_items(), &comparison.list_items());
    for (item, row) in read_rows(&get_reference_path("observed/graded12_region/sibtest_omnibus.csv")).iter().enumerate()
    {
        assert_relatively_close(
            get_statistic(&findings, item, Hypothesis::Uniform).value,
            row.parse_number("paired_chi2"),
            1e-6,
            row,
        );
    }
}

#[test]
fn likelihood_ratio_test_with_one_anchor_item_falls_back_to_the_full_model() {
    let comparison = load_graded12(SEX);
    let selection =
        AnchorRule { strategy: Strategy::Fixed(FixedAnchor { items: vec!["q7".into()] }), ..Default::default() }
            .select(&comparison);
    let [dropped, free] = [NonAnchorItems::Dropped, NonAnchorItems::Free].map(|others| {
        let method = Method::LikelihoodRatio(LikelihoodRatio { others, ..LikelihoodRatio::default() });
        Procedure { method, model: Some(Model::Graded {}) }.run(&comparison, &selection)
    });
    let wald =
        Procedure { method: Method::Wald(Wald::default()), model: Some(Model::Graded {}) }.run(&comparison, &selection);
    for item in (0..12).filter(|&item| item != 6) {
        let [dropped, free, wald] =
            [&dropped, &free, &wald].map(|findings| get_statistic(findings, item, Hypothesis::Any).value);
        assert_close(dropped, free, 1e-9, item);
        // The Wald test of the same model is asymptotically equivalent.
        assert_close(dropped, wald, 0.3 + 0.2 * wald, item);
    }
}

#[test]
fn default_anchor_excludes_up_to_40_percent_of_items_with_dif_in_one_direction() {
    for (seed, (shift, dif_count)) in (1..).zip([0.6, 1.0, 2.0, -1.5].into_iter().cartesian_product([1, 4])) {
        let shifts = (0..10).map(|item| if item < dif_count { shift } else { 0.0 }).collect_vec();
        let sample = draw(&create_design(&[(3000, 0.0), (3000, -0.5)], &shifts), seed, 1);
        let anchor = select_default_anchor(&Comparison::new(&sample, 0, &[])).items;
        assert_eq!(anchor, (dif_count..10).map(ItemIndex::new).collect_vec(), "{dif_count} items shifted by {shift}");
    }
}

#[test]
fn default_anchor_retains_items_with_negligible_dif_at_any_sample_size() {
    let shifts = [0.6, 0.05, -0.05, 0.05, -0.05, 0.05, -0.05, 0.0];
    for group_size in [3000, 40_000] {
        let sample = draw(&create_design(&[(group_size, 0.0), (group_size, -0.5)], &shifts), 1, 1);
        assert_eq!(
            select_default_anchor(&Comparison::new(&sample, 0, &[])).items,
            (1..8).map(ItemIndex::new).collect_vec(),
            "{group_size}"
        );
    }
}

#[test]
fn default_anchor_retains_at_least_half_of_the_items() {
    for (seed, (item_count, group_count)) in (1..).zip([3, 4, 7, 10].into_iter().cartesian_product([2, 4])) {
        let shifts = (0..item_count).map(|item| 0.4 * (item as f64 - 0.5 * item_count as f64)).collect_vec();
        let sample = draw(&create_design(&vec![(800, 0.0); group_count], &shifts), seed, 1);
        let anchor = select_default_anchor(&Comparison::new(&sample, 0, &[])).items;
        assert!(2 * anchor.len() >= item_count && anchor.len() < item_count, "{anchor:?} of {item_count}");
    }
}

#[test]
fn selection_survives_serialisation_by_sample_index() {
    // The first item is constant, so each usable item's sample index is its comparison index plus one.
    let sample = draw(&create_design(&[(300, 0.0), (300, 0.0)], &[0.0, 1.5, 0.0, 0.0, 0.0, 0.0]), 1, 1);
    let sample = edit_responses(&sample, |item, _, _, response| if item == 0 { 0 } else { response });
    let comparison = Comparison::new(&sample, 0, &[]);
    let selection = select_default_anchor(&comparison);
    let json = serde_json::to_string(&selection.to_sample(&comparison)).unwrap();
    let stored: AnchorSelection<SampleItemIndex> = serde_json::from_str(&json).unwrap();
    assert_eq!(stored.items, selection.items.iter().map(|item| SampleItemIndex::new(item.index() + 1)).collect_vec());
    assert!(stored.criterion[SampleItemIndex::new(0)].is_nan() && !stored.items.contains(&SampleItemIndex::new(1)));
    let restored = stored.to_screened(&comparison);
    assert_eq!(
        (restored.items, restored.mode, restored.criterion),
        (selection.items, selection.mode, selection.criterion)
    );
}
