//! Verifies a random sample of a simulation's blocks, where recomputing all of them would take too long.

use anyhow::Result;
use itertools::Itertools;

use super::Simulation;
use super::rates::list_block_rows;
use super::replications::TaskRequest;
use crate::dif::results::{BlockRow, tally_replications};
use crate::engine::ReplicationRange;
use crate::numeric::random::RandomStream;
use crate::spec::Study;
use crate::tables::{Cell, Table, TableRow};

/// Recomputes `sample_size` randomly chosen blocks of replications, and returns a message for each value that differs
/// from `stored_blocks`, the study's `blocks` table.
pub fn recheck_blocks(study: &Study, stored_blocks: &Table, sample_size: usize, seed: u64) -> Result<Vec<String>> {
    let simulations = study.data.keys().filter_map(|name| Simulation::new(study, name)).collect_vec();
    let first_column = stored_blocks.column("first");
    let get_stored_first = |row: usize| Some(first_column.filter(|_| row < stored_blocks.row_count())?.get(row));
    let mut blocks = Vec::new();
    for simulation in simulations.iter().filter(|simulation| !simulation.get_tasks(0).is_empty()) {
        for (condition, block) in (0..simulation.conditions.len()).cartesian_product(simulation.iter_blocks()) {
            // Only the stored table shows where a condition reached its Monte Carlo standard error.
            let is_optional = simulation.max_standard_error.is_some() && block.first > 1;
            if !is_optional || get_stored_first(blocks.len()) == Some(Cell::from(block.first)) {
                blocks.push((simulation, condition, block));
            }
        }
    }
    if blocks.len() != stored_blocks.row_count() {
        return Ok(vec![format!(
            "blocks: the spec has {} blocks of replications, but the stored table has {}",
            blocks.len(),
            stored_blocks.row_count()
        )]);
    }
    let (mut stream, mut differences) = (RandomStream::new(seed, "difstudy recheck", [], 0), Vec::new());
    let shuffled_rows =
        (0..blocks.len()).map(|row| (stream.draw_uniform(), row)).sorted_by(|left, right| left.0.total_cmp(&right.0));
    for row in shuffled_rows.take(sample_size).map(|(_, row)| row).sorted() {
        let (simulation, condition, block) = blocks[row];
        let recomputed_row = recompute_block(simulation, condition, block)?;
        for ((column, _), &recomputed) in BlockRow::SCHEMA.columns.iter().zip(recomputed_row.to_cells().as_ref()) {
            let stored = stored_blocks.column(column).map_or(Cell::Empty, |column| column.get(row));
            if stored != recomputed {
                let factors = simulation.factor_names.iter().zip(&simulation.conditions[condition].levels);
                let levels = factors.map(|(name, level)| format!(", {name}={level}")).join("");
                differences.push(format!(
                    "blocks: {}{levels}, from replication {}: {column} is {stored} stored and {recomputed} recomputed",
                    simulation.name, block.first
                ));
            }
        }
    }
    Ok(differences)
}

fn recompute_block(simulation: &Simulation, condition: usize, block: ReplicationRange) -> Result<BlockRow> {
    let create_request = |task_index| TaskRequest { task_index, first_replication: block.first };
    let (tasks, generator) = (simulation.get_tasks(condition), simulation.create_generator(condition));
    let requests = (0..tasks.len()).map(create_request).collect_vec();
    let mut tallies_by_task = Vec::new();
    for (task, results) in tasks.iter().zip(simulation.run_tasks(condition, block, &requests)?) {
        let mut tallies = Vec::new();
        tally_replications(&mut tallies, (block.first, &results), task.test.as_ref(), &generator);
        tallies_by_task.push(tallies);
    }
    Ok(list_block_rows(tasks, &tallies_by_task, block.first).remove(0))
}
