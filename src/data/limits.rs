//! The maximum sizes of inputs, which are far above typical use. docs/spec.md lists them.

/// Bytes in a data file.
pub const MAX_FILE_BYTES: u64 = 4 << 30;
/// Rows in a data file.
pub const MAX_ROWS: usize = 50_000_000;
/// Columns in a data file.
pub const MAX_COLUMNS: usize = 50_000;
/// Cells in joined or stacked files, or in long-format data after reshaping to wide format.
pub const MAX_CELLS: usize = 1_000_000_000;
/// Persons in a sample, read or simulated.
pub const MAX_PERSONS: usize = 10_000_000;
/// Items in a data source.
pub const MAX_ITEMS: usize = 2_000;
/// The categories of one item.
pub const MAX_CATEGORIES: usize = 50;
/// Groups in a grouping.
pub const MAX_GROUPS: usize = 100;
/// Conditions in a simulation.
pub const MAX_CONDITIONS: usize = 20_000;
/// Conditions x groups x items x parameters in a simulation.
pub const MAX_GENERATING_VALUES: usize = 10_000_000;
/// Responses in one replication of a simulation.
pub const MAX_SIMULATED_RESPONSES: usize = 1_000_000_000;
/// Replications of a condition.
pub const MAX_REPLICATIONS: usize = 10_000_000;
/// Blocks of replications in one command, counted once for each condition and each anchor or test.
pub const MAX_SIMULATION_BLOCKS: usize = 5_000_000;
/// Bytes in a spec or a template.
pub const MAX_SPEC_BYTES: u64 = 1 << 20;
/// Values in a spec after alias expansion.
pub const MAX_SPEC_VALUES: usize = 200_000;
/// Levels of nesting in a spec, and the length of a chain of `extends` or `from`.
pub const MAX_SPEC_DEPTH: usize = 32;
/// Entries in a section of a spec.
pub const MAX_SECTION_ENTRIES: usize = 1_000;
