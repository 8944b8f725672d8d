//! The internals that this package's binary, tests and benchmark use. They are not part of the library's API.

pub use crate::cli::run_command_line;
pub use crate::data::combine::prepare_for_combining;
pub use crate::data::responses::count_byte;
pub use crate::data::sentinels::find_sentinels;
pub use crate::data::stack::stack_tables;
pub use crate::dif::description::{IntervalMean, compute_interval_means};
pub use crate::dif::item_fit::compute_item_fit;
pub use crate::dif::screening::disclosure::suppress_small_intervals;
pub use crate::dif::verdicts::{estimate_sizes, simulate_p_values};
pub use crate::engine::Digest;
pub use crate::numeric::random::RandomStream;
pub use crate::plan::build_plan;
pub use crate::report::{
    ReportContent, StageNode, build_workbook, register_built_in_templates, render_report, validate_templates,
};
pub use crate::spec::{Condition, DataSource, FactorLevel, SpecErrors, Study, build_json_schema, load_study};
pub use crate::tables::{Cell, ColumnType, Table, TableBuilder, schemas};
