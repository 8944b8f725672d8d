//! End-to-end tests of `init`. All data are simulated.

mod cases;
mod commands;
mod exports;
mod formats;
mod scales;
mod surveys;

use difstudy::internals::{Study, load_study};
use itertools::Itertools;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::common::{CommandOutput, Project};

/// A project in which `init` has written `s.yaml`.
struct InitRun {
    project: Project,
    output: CommandOutput,
}

impl InitRun {
    fn new(file_name: &str, contents: impl AsRef<[u8]>, options: &[&str]) -> Self {
        let project = Project::new();
        let output = project
            .write_file(file_name, contents)
            .run_command(&[&["init", file_name, "--out", "s.yaml"], options].concat());
        Self { project, output }
    }

    /// Runs `init` on the file `file_name` in `fixtures/init`.
    fn from_fixture(file_name: &str) -> Self {
        Self::new(file_name, crate::read_fixture(&format!("init/{file_name}")), &[])
    }

    fn from_table(table: &SimulatedTable, options: &[&str]) -> Self {
        Self::new("d.csv", table.to_csv(), options)
    }

    fn read_spec(&self) -> String {
        self.project.read_file("s.yaml")
    }

    #[track_caller]
    fn load_study(&self) -> Study {
        assert_eq!(self.output.exit_code, Some(0), "{}", self.output.stderr);
        load_study(&self.project.path("s.yaml"), &[]).unwrap()
    }

    /// The spec's data entry, without defaults.
    fn parse_entry(&self) -> Value {
        serde_yaml::from_str::<serde_yaml::Value>(&self.read_spec())
            .map(|spec| convert_yaml(&spec["data"]["sample"]))
            .unwrap()
    }

    /// Each scale's items, joined by spaces.
    #[track_caller]
    fn list_scales(&self) -> Vec<String> {
        self.load_study().data.values().map(|source| source.item_names().join(" ")).collect()
    }

    #[track_caller]
    fn list_groupings(&self) -> String {
        self.load_study().data[0].grouping_names().join(" ")
    }

    /// Asserts that `init` failed with `message`, and that the spec, if it wrote one, fails to run.
    #[track_caller]
    fn assert_init_error(&self, message: &str) {
        assert_eq!(self.output.exit_code, Some(2), "{}", self.output.stdout);
        assert!(self.output.stderr.contains(message), "expected {message:?} in\n{}", self.output.stderr);
        self.project.run_command(&["run", "s.yaml"]).assert_exit_code(2);
    }
}

fn convert_yaml(value: &serde_yaml::Value) -> Value {
    serde_json::to_value(value).unwrap()
}

/// The names `{stem}1` to `{stem}{count}`, joined by spaces.
fn format_numbered_names(stem: &str, count: usize) -> String {
    (1..=count).map(|number| format!("{stem}{number}")).join(" ")
}

/// A seeded table of simulated persons.
struct SimulatedTable {
    rng: ChaCha8Rng,
    row_count: usize,
    columns: Vec<(String, Vec<String>)>,
}

impl SimulatedTable {
    fn new(seed: u64, row_count: usize) -> Self {
        Self { rng: ChaCha8Rng::seed_from_u64(seed), row_count, columns: Vec::new() }
    }

    /// Approximately standard normal values, one for each row.
    fn draw_trait(&mut self) -> Vec<f64> {
        (0..self.row_count).map(|_| (0..12).map(|_| self.rng.random::<f64>()).sum::<f64>() - 6.0).collect()
    }

    fn add_column<T: ToString>(&mut self, name: &str, cell: impl FnMut(usize) -> T) -> &mut Self {
        self.columns.push((name.to_owned(), (0..self.row_count).map(cell).map(|cell| cell.to_string()).collect()));
        self
    }

    /// Adds a column that is uniformly distributed over the `|`-separated `values`.
    fn add_random_column(&mut self, name: &str, values: &str) -> &mut Self {
        let values = values.split('|').collect_vec();
        let cells = (0..self.row_count).map(|_| values[self.rng.random_range(0..values.len())]).collect_vec();
        self.add_column(name, |row| cells[row])
    }

    /// Adds items that load .7 on `latent`, with the `|`-separated `options` from lowest to highest.
    fn add_items(&mut self, names: &str, latent: &[f64], options: &str) -> &mut Self {
        let options = options.split('|').collect_vec();
        for name in names.split(' ') {
            let noise = self.draw_trait();
            let compute_category = |row: usize| (0.7 * (latent[row] + noise[row]) / 3.4 + 0.5) * options.len() as f64;
            self.add_column(name, |row| options[(compute_category(row) as usize).min(options.len() - 1)]);
        }
        self
    }

    /// Adds items that measure a new, independent trait.
    fn add_scale(&mut self, names: &str, options: &str) -> &mut Self {
        let latent = self.draw_trait();
        self.add_items(names, &latent, options)
    }

    /// Replaces each cell of the columns whose names start with `prefix` by `text`, with `probability`.
    fn replace_cells(&mut self, prefix: &str, probability: f64, text: &str) -> &mut Self {
        let cells = self.columns.iter_mut().filter(|(name, _)| name.starts_with(prefix)).flat_map(|(_, cells)| cells);
        cells.filter(|_| self.rng.random_bool(probability)).for_each(|cell| text.clone_into(cell));
        self
    }

    fn sum_columns(&self, prefix: &str) -> Vec<u32> {
        let columns = self.columns.iter().filter(|(name, _)| name.starts_with(prefix));
        (0..self.row_count)
            .map(|row| columns.clone().map(|(_, cells)| cells[row].parse::<u32>().unwrap()).sum())
            .collect()
    }

    fn to_csv(&self) -> Vec<u8> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(self.columns.iter().map(|(name, _)| name)).unwrap();
        for row in 0..self.row_count {
            writer.write_record(self.columns.iter().map(|(_, cells)| &cells[row])).unwrap();
        }
        writer.into_inner().unwrap()
    }
}
