//! Writes the benchmark's data files: a column `group` (g00, g01, ...) and items y1, y2, ... coded from 0.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::HumanCount;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

/// Shapes that were not used to tune the implementation.
pub const SHAPES: [DataShape; 5] = [
    DataShape::new(150, 5, 2),
    DataShape::new(2000, 30, 7),
    DataShape { missing_tenths: 7, ..DataShape::new(5000, 150, 2) },
    DataShape::new(100_000, 40, 4),
    DataShape { group_count: 20, ..DataShape::new(6000, 20, 4) },
];

/// The dimensions of a simulated data set.
#[derive(Clone, Copy, PartialEq)]
pub struct DataShape {
    pub person_count: usize,
    pub item_count: usize,
    pub category_count: usize,
    pub group_count: usize,
    /// The number of booklets, out of ten, that omit each item.
    pub missing_tenths: usize,
    /// The number of leading items that are dichotomous, with a guessing probability of 0.2.
    pub guessing_item_count: usize,
    /// Whether the trait is lognormal, with a skewness of 1.3.
    pub is_skewed: bool,
}

impl fmt::Display for DataShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} x {}, {} categories",
            HumanCount(self.person_count as u64),
            self.item_count,
            self.category_count
        )?;
        if self.group_count > 2 {
            write!(f, ", {} groups", self.group_count)?;
        }
        if self.missing_tenths > 0 {
            write!(f, ", {}0% missing", self.missing_tenths)?;
        }
        if self.guessing_item_count > 0 {
            write!(f, ", {} multiple-choice", self.guessing_item_count)?;
        }
        if self.is_skewed {
            write!(f, ", skewed")?;
        }
        Ok(())
    }
}

impl DataShape {
    /// One replication of Rebouças and Cheng (2019).
    pub const REBOUCAS_CHENG: Self = Self::new(1000, 34, 2);

    pub const fn new(person_count: usize, item_count: usize, category_count: usize) -> Self {
        Self {
            person_count,
            item_count,
            category_count,
            group_count: 2,
            missing_tenths: 0,
            guessing_item_count: 0,
            is_skewed: false,
        }
    }

    pub fn response_count(self) -> usize {
        self.person_count * self.item_count
    }

    /// Returns an item's slope (0.8 to 2) and equally spaced thresholds. The items of Rebouças and Cheng cross three
    /// slopes with difficulties from -2.5 to 2.5.
    fn get_item_parameters(self, item: usize) -> (f64, Vec<f64>) {
        if self == Self::REBOUCAS_CHENG && item > 0 {
            return ([0.5, 1.0, 2.0][(item - 1) / 11 % 3], vec![((item - 1) % 11) as f64 / 2.0 - 2.5]);
        }
        let centre = ((item + 2) % 5) as f64 / 4.0 - 0.5;
        let category_count = if item < self.guessing_item_count { 2 } else { self.category_count };
        let thresholds = (1..category_count).map(|k| centre + 3.0 * (k as f64 / category_count as f64 - 0.5));
        (0.8 + 0.2 * ((item + 3) % 7) as f64, thresholds.collect())
    }

    /// Draws graded responses. In odd-numbered groups the latent mean is -0.3 and the thresholds of y1 are 0.5 higher.
    pub fn write_simulated_csv(self, path: &Path) -> Result<()> {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let parameters: Vec<_> = (0..self.item_count).map(|item| self.get_item_parameters(item)).collect();
        let rows = (0..self.person_count).map(|person| {
            let (group, booklet) = (person % self.group_count, person / self.group_count % 10);
            let focal = (group % 2) as f64;
            let radius = (-2.0 * libm::log(1.0 - rng.random::<f64>())).sqrt();
            let z = radius * libm::cos(std::f64::consts::TAU * rng.random::<f64>());
            let theta = if self.is_skewed { (libm::exp(0.4 * z) - 1.083) / 0.451 } else { z } - 0.3 * focal;
            let draw_response = |(item, (slope, thresholds)): (usize, &(f64, Vec<f64>))| {
                let (uniform, shift) = (rng.random::<f64>(), if item == 0 { 0.5 * focal } else { 0.0 });
                let latent = theta - shift + libm::log(uniform / (1.0 - uniform)) / slope;
                let is_administered = (item + booklet) % 10 >= self.missing_tenths;
                let is_guessed = item < self.guessing_item_count && rng.random::<f64>() < 0.2;
                is_administered
                    .then(|| thresholds.iter().filter(|&&threshold| is_guessed || latent > threshold).count())
            };
            (group, parameters.iter().enumerate().map(draw_response).collect())
        });
        write_responses(path, self.item_count, rows)
    }
}

/// Writes the PROMIS anxiety data grouped by age, with the three highest categories collapsed.
pub fn write_anxiety_csv(source: &Path, path: &Path) -> Result<()> {
    let mut reader = csv::Reader::from_path(source).with_context(|| format!("cannot read {}", source.display()))?;
    // The source columns are age, gender, education and then the items.
    let rows: Vec<Vec<usize>> = reader.deserialize().collect::<Result<_, _>>()?;
    write_responses(
        path,
        29,
        rows.iter().map(|row| (row[0], row[3..].iter().map(|&code| Some(code.min(3) - 1)).collect())),
    )
}

fn write_responses(
    path: &Path,
    item_count: usize,
    rows: impl Iterator<Item = (usize, Vec<Option<usize>>)>,
) -> Result<()> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_path(path)?;
    writer.serialize(("group", (1..=item_count).map(|item| format!("y{item}")).collect::<Vec<_>>()))?;
    for (group, responses) in rows {
        writer.serialize((format!("g{group:02}"), responses))?;
    }
    Ok(writer.flush()?)
}

/// Converts the CSV file at `path` to an .xlsx file in the same directory.
pub fn write_workbook(path: &Path) -> Result<()> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    for (row, record) in (0..).zip(csv::ReaderBuilder::new().has_headers(false).from_path(path)?.records()) {
        for (column, text) in (0..).zip(&record?).filter(|(_, text)| !text.is_empty()) {
            match text.parse::<f64>() {
                Ok(number) => sheet.write(row, column, number)?,
                Err(_) => sheet.write(row, column, text)?,
            };
        }
    }
    Ok(workbook.save(path.with_extension("xlsx"))?)
}
