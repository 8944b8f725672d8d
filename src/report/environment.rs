//! The template environment: its syntax, loader, global variables, filters and functions.

use std::collections::BTreeMap;

use itertools::Itertools;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Rest, Serde};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior, Value, context};

use super::budget::{self, CostModel, add_metered_filter};
use super::built_in::get_built_in_template;
use super::elements::{CONTENTS_PLACEHOLDER, ElementBody, ElementCollector, ReportElement};
use super::figure::{Figure, draw_heat_map, draw_stage_graph};
use super::formatted_table::FormattedTable;
use super::{ReportContent, numbers, row_filters, rows, text, text_filters, yaml};
use crate::excerpt::Excerpt;

/// An environment with everything that does not depend on a study's results. `user_templates` take precedence over
/// built-in templates of the same name.
pub fn build_environment(user_templates: &BTreeMap<String, String>) -> Environment<'static> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    environment.set_syntax(syntax.expect("the default delimiters are valid"));
    environment.set_debug(true);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("markdown".into()));
    // In strict mode, the only undefined value that reaches the formatter is that of an `if` without `else`.
    environment.set_formatter(|output, state, value| {
        if value.as_object().is_some() {
            budget::charge_formatting(state, value)?;
        }
        if value.is_undefined() { Ok(()) } else { Ok(output.write_str(&text::to_markdown(value)?)?) }
    });
    let user_templates = user_templates.clone();
    environment.set_loader(move |name| {
        let user_source = user_templates.get(name).map(|source| source.trim_start_matches('\u{feff}'));
        let source = user_source.or_else(|| get_built_in_template(&format!("{}.md", name.trim_end_matches(".md"))));
        Ok(source.map(str::to_owned))
    });
    row_filters::register_filters(&mut environment);
    numbers::register_filters(&mut environment);
    text_filters::register_filters(&mut environment);
    environment.add_filter("apply", |state: &mut State, value: Value, callee: Value, arguments: Rest<Value>| {
        callee.call(state, &[&[value], &arguments[..]].concat())
    });
    add_metered_filter(&mut environment, "yaml", CostModel::Format, |value: &Value| {
        Value::from_safe_string(yaml::format_code_block(value))
    });
    environment.add_function("contents", || Value::from_safe_string(format!("\n\n{CONTENTS_PLACEHOLDER}\n\n")));
    environment
}

/// Renders `template` to Markdown with a placeholder for each of the returned elements.
pub fn render_template(
    content: &ReportContent,
    template: &str,
    user_templates: &BTreeMap<String, String>,
    fuel_limit: Option<u64>,
) -> anyhow::Result<(String, Vec<ReportElement>)> {
    let mut environment = build_environment(user_templates);
    environment.set_fuel(fuel_limit);
    register_globals(&mut environment, content);
    let collector = register_element_filters(&mut environment, content);
    let markdown = environment.get_template(template).and_then(|template| template.render(context! {}));
    Ok((markdown.map_err(|error| convert_error(error, fuel_limit))?, collector.take_elements()))
}

fn register_globals(environment: &mut Environment, content: &ReportContent) {
    environment.add_global("title", content.title.as_str());
    environment.add_global("version", content.version.as_str());
    environment.add_global("tables", rows::build_tables_variable(&content.tables));
    let spec = Value::from(Serde(&content.spec));
    environment.add_global("spec", spec.clone());
    environment.add_function("setting", move |keys: Rest<Value>| {
        let get_child = |parent: Value, key| parent.get_item(key).ok().filter(|child| !child.is_undefined());
        Value::from(keys.iter().try_fold(spec.clone(), get_child))
    });
}

/// Adds `table`, `figure`, `heat_map` and `stage_graph`, which store their results in the returned collector.
fn register_element_filters(environment: &mut Environment, content: &ReportContent) -> ElementCollector {
    type BuildBody = fn(&Value, &Kwargs) -> Result<Option<ElementBody>, Error>;
    let filters: [(&str, BuildBody); 3] = [
        (
            "table",
            |source, options| Ok(FormattedTable::from_filter_arguments(source, options)?.map(ElementBody::Table)),
        ),
        ("figure", |rows, options| Ok(Figure::from_filter_arguments(rows, options)?.map(ElementBody::Figure))),
        ("heat_map", |rows, options| Ok(draw_heat_map(rows, options)?.map(ElementBody::Figure))),
    ];
    let collector = ElementCollector::default();
    for (filter_name, build_body) in filters {
        let collector = collector.clone();
        let filter = move |state: &State, source: &Value, name: &Value, caption: &Value, options: Kwargs| {
            collector.add(state, name, caption, build_body(source, &options)?)
        };
        add_metered_filter(environment, filter_name, CostModel::Format, filter);
    }
    let (graph_collector, stages) = (collector.clone(), content.stages.clone());
    environment.add_function("stage_graph", move |state: &State, caption: &Value| {
        graph_collector.add(state, &Value::from("stages"), caption, draw_stage_graph(&stages).map(ElementBody::Figure))
    });
    collector
}

/// Formats the chain of `error`, innermost cause first, with each error's location and source line.
pub fn convert_error(error: Error, fuel_limit: Option<u64>) -> anyhow::Error {
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let format_link = |error: &(dyn std::error::Error + 'static)| {
        error.downcast_ref::<Error>().map_or_else(|| error.to_string(), |error| format_error(error, fuel_limit))
    };
    let mut messages = chain.map(format_link).unique().collect_vec();
    messages.reverse();
    anyhow::anyhow!("template error: {}", messages.join("\ncalled from: "))
}

fn format_error(error: &Error, fuel_limit: Option<u64>) -> String {
    let message = match (error.kind(), error.detail(), fuel_limit) {
        (ErrorKind::OutOfFuel, _, Some(fuel_limit)) => budget::describe_exhaustion(fuel_limit),
        (kind @ ErrorKind::TemplateNotFound, Some(detail), _) if error.line().is_some() => format!(
            "{kind}: {detail}. Write the file's whole name in quotes in the tag, relative to the report's template"
        ),
        (kind, Some(detail), _) => format!("{kind}: {detail}"),
        (kind, None, _) => kind.to_string(),
    };
    let (Some(path), Some(line)) = (error.name(), error.line()) else {
        let hint = "; the built-in templates are dif and simulation";
        return message + if error.kind() == ErrorKind::TemplateNotFound { hint } else { "" };
    };
    let source = error.template_source().unwrap_or_default();
    let excerpt = match error.range() {
        Some(range) => Excerpt::from_byte_range(path, source, range),
        None => Excerpt { path, source, line, column: 0, length: usize::MAX, label: None },
    };
    format!("{message}\n{excerpt}")
}
