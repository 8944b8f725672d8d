//! Measures how wall time and memory scale with input size and thread count.

use anyhow::Result;

use crate::BenchOptions;
use crate::data::DataShape;
use crate::markdown::{MarkdownTable, format_number, format_result};
use crate::runner::{BenchDirectory, DifstudyTiming};
use crate::specs::{self, LIKELIHOOD_RATIO, MIMIC};

struct ScalingJob {
    spec: String,
    /// The shape of the data file that `spec` reads; `None` for a simulation.
    shape: Option<DataShape>,
}

impl ScalingJob {
    fn from_analysis(shape: DataShape, analysis: &str) -> Self {
        Self { spec: specs::build_file_spec("data.csv", analysis), shape: Some(shape) }
    }

    fn from_simulation(spec: String) -> Self {
        Self { spec, shape: None }
    }

    fn time_run(&self, thread_count: usize) -> Result<DifstudyTiming> {
        let directory = BenchDirectory::new()?;
        if let Some(shape) = self.shape {
            shape.write_simulated_csv(&directory.join("data.csv"))?;
        }
        directory.time_cold_run(&self.spec, thread_count)
    }
}

/// Adds a row with both runs' wall times, their ratio, and their peak memory.
fn add_comparison_row(
    table: &MarkdownTable,
    name: String,
    runs: [Result<DifstudyTiming>; 2],
    compute_ratio: fn(f64, f64) -> f64,
) {
    let ratio = match &runs {
        [Ok(first), Ok(second)] => format_number(compute_ratio(first.wall_seconds, second.wall_seconds)),
        _ => String::new(),
    };
    let peak_megabytes = runs.each_ref().map(|run| run.as_ref().ok().and_then(|timing| timing.peak_megabytes));
    let memory = peak_megabytes.map(|megabytes| megabytes.map(format_number).unwrap_or_default());
    let seconds = runs.map(|run| format_result(run.map(|timing| format_number(timing.wall_seconds))));
    table.add_row(0, [name].into_iter().chain(seconds).chain([ratio]).chain(memory));
}

pub fn measure_input_scaling(options: &BenchOptions) -> MarkdownTable {
    let columns = ["job", "seconds", "at ten times", "ratio", "MB", "MB at ten times"];
    let table = MarkdownTable::new("Growth, on one core", &columns);
    let base_shape = DataShape::new(10_000, 10, 4);
    let scaled_shapes = [
        ("persons", DataShape { person_count: 100_000, ..base_shape }),
        ("items", DataShape { item_count: 100, ..base_shape }),
        ("groups", DataShape { group_count: 20, ..base_shape }),
    ];
    let mut job_pairs = Vec::new();
    for (name, analysis) in [("likelihood-ratio tests", LIKELIHOOD_RATIO), ("MIMIC", MIMIC)] {
        for (dimension, scaled_shape) in scaled_shapes {
            let jobs = [base_shape, scaled_shape].map(|shape| ScalingJob::from_analysis(shape, analysis));
            job_pairs.push((format!("{name} on {base_shape}: {dimension}"), jobs));
        }
    }
    let simulations = [
        ("1,000 replications of 1,000 x 34", [1000, 10_000].map(specs::build_reboucas_cheng_spec)),
        ("1,000 conditions of 10 x 200 x 6", [10, 100].map(specs::build_condition_grid_spec)),
    ];
    job_pairs.extend(simulations.map(|(name, specs)| (name.to_owned(), specs.map(ScalingJob::from_simulation))));
    for (name, jobs) in job_pairs.into_iter().filter(|(name, _)| options.matches_filter(&["growth", name])) {
        add_comparison_row(&table, name, jobs.map(|job| job.time_run(1)), |base, scaled| scaled / base);
    }
    table
}

pub fn measure_thread_scaling(options: &BenchOptions) -> MarkdownTable {
    let table = MarkdownTable::new("One core and two", &["job", "one (s)", "two (s)", "speed-up", "MB", "MB on two"]);
    let shape = DataShape::new(100_000, 40, 4);
    let simulation = ScalingJob::from_simulation(specs::build_reboucas_cheng_spec(20_000));
    let jobs = [
        (format!("likelihood-ratio tests on {shape}"), ScalingJob::from_analysis(shape, LIKELIHOOD_RATIO)),
        (format!("MIMIC on {shape}"), ScalingJob::from_analysis(shape, MIMIC)),
        ("20,000 replications of 1,000 x 34".into(), simulation),
    ];
    for (name, job) in jobs.into_iter().filter(|(name, _)| options.matches_filter(&["threads", name])) {
        let runs = [1, 2].map(|thread_count| job.time_run(thread_count));
        add_comparison_row(&table, name, runs, |serial, parallel| serial / parallel);
    }
    table
}

/// Times the bundled studies with an empty cache, and again with the resulting cache.
pub fn measure_bundled_studies(options: &BenchOptions) -> Result<MarkdownTable> {
    let columns = ["specs", "cold (s)", "cached (s)", "speed-up", "MB", "MB cached"];
    let table = MarkdownTable::new("The bundled studies, on two cores", &columns);
    for pattern in ["studies/reboucas_cheng_2019.yaml", "studies/*.yaml"] {
        if options.matches_filter(&[pattern]) {
            let directory = BenchDirectory::new()?;
            directory.time_command(&["studies"])?;
            let runs = [(); 2].map(|()| directory.time_command(&["run", "--jobs", "2", pattern]));
            add_comparison_row(&table, format!("`{pattern}`"), runs, |cold, cached| cold / cached);
        }
    }
    Ok(table)
}
