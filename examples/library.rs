//! The statistics without a spec: simulates a sample, chooses an anchor and tests each item.

use difstudy::dif::methods::LikelihoodRatio;
use difstudy::dif::{AnchorRule, Comparison, Hypothesis, Method, Procedure};
use difstudy::models::Model;
use difstudy::simulate::{Design, GroupDesign, ItemDesign, draw};

fn main() {
    // Eight items of three categories. The first is harder for the focal group by half an SD.
    let group = |label: &str, shift: f64| {
        let item = |shift: f64| ItemDesign { a: 1.5, b: vec![shift - 0.5, shift + 0.5] };
        let items = (0..8).map(|index| item(if index == 0 { shift } else { 0.0 })).collect();
        GroupDesign { label: label.into(), n: 500, mean: 0.0, sd: 1.0, items }
    };
    let items = (1..=8).map(|number| format!("y{number}")).collect();
    let groups = vec![group("reference", 0.0), group("focal", 0.5)];
    let sample = draw(&Design { grouping: "group".into(), items, groups, missing: 0.0 }, 1, 1);

    let comparison = Comparison::new(&sample, 0, &[]);
    let test = Procedure { method: Method::LikelihoodRatio(LikelihoodRatio::default()), model: Some(Model::Graded {}) };
    let anchor = AnchorRule::default().for_test(&test).select(&comparison);
    for (item, result) in test.run(&comparison, &anchor).of(Hypothesis::Uniform) {
        match result {
            Ok(found) => println!("{}: shift {:.2}, p = {:.3}", comparison.name(item), found.shift, found.p),
            Err(reason) => println!("{}: no result, because {reason}", comparison.name(item)),
        }
    }
}
