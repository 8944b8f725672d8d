//! Converts a dataset back to text, in a layout that the reader accepts.

use super::{Covariate, CovariateValues, Dataset, MISSING, RawColumn, RawTable};

impl From<&Dataset> for RawTable {
    /// Creates a column of labels or values for each covariate, then a column of codes for each item.
    fn from(dataset: &Dataset) -> Self {
        let covariate_columns = dataset.covariates.iter().map(format_covariate);
        let responses = &dataset.responses;
        let items = responses.items().iter().enumerate();
        let item_columns =
            items.map(|(index, item)| format_levels(&item.name, &item.categories, responses.item_responses(index)));
        Self::new(covariate_columns.chain(item_columns).collect(), (1..=responses.person_count() as u32).collect())
    }
}

fn format_covariate(covariate: &Covariate) -> RawColumn {
    match &covariate.values {
        CovariateValues::Categorical { labels, level_indices } => format_levels(&covariate.name, labels, level_indices),
        CovariateValues::Continuous(values) => {
            let mut column = RawColumn::new(&covariate.name);
            values.iter().for_each(|value| column.push(&value.to_string()));
            column
        }
    }
}

fn format_levels(name: &str, labels: &[String], level_indices: &[u8]) -> RawColumn {
    let mut column = RawColumn::new(name);
    for &index in level_indices {
        column.push(if index == MISSING { "" } else { &labels[usize::from(index)] });
    }
    column
}

/// Formats `dataset` as CSV: a column of labels or values for each covariate, then a column of codes for each item.
pub fn write_csv(dataset: &Dataset) -> Vec<u8> {
    const INFALLIBLE: &str = "writing records of equal length to memory cannot fail";
    let table = RawTable::from(dataset);
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(table.column_names()).expect(INFALLIBLE);
    for row_index in 0..table.row_numbers.len() {
        writer.write_record(table.columns.iter().map(|column| column.cell_text(row_index))).expect(INFALLIBLE);
    }
    writer.into_inner().expect(INFALLIBLE)
}
