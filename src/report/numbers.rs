//! Number formats in APA style. Every filter formats an empty cell as the empty string.

use minijinja::{Environment, Error, ErrorKind, Value};

use super::template_error;

pub fn register_filters(environment: &mut Environment) {
    add_rounding_filter(environment, "fixed", 2, format_fixed);
    add_rounding_filter(environment, "share", 3, format_proportion);
    add_rounding_filter(environment, "number", 3, format_significant);
    add_rounding_filter(environment, "percent", 1, format_percent);
    environment.add_filter("p", |value: &Value| format_optional(value, format_p_value));
    environment.add_filter("p_is", |value: &Value| {
        let text = format_optional(value, format_p_value)?;
        Ok::<_, Error>(if text.starts_with('.') { format!("= {text}") } else { text })
    });
    environment.add_filter("with_se", |value: &Value, se: &Value, digits: Option<u8>| {
        let digits = digits.unwrap_or(2);
        let suffix = format_optional(se, |se| format!(" ({})", format_fixed(se, digits)))?;
        format_optional(value, |x| format_fixed(x, digits) + &suffix)
    });
    environment.add_filter("with_interval", |value: &Value, lower: &Value, upper: &Value, digits: Option<u8>| {
        let format = |x| format_fixed(x, digits.unwrap_or(2));
        let bounds = to_number(lower)?.zip(to_number(upper)?);
        let suffix = bounds.map(|(lower, upper)| format!(" ({} to {})", format(lower), format(upper)));
        format_optional(value, |x| format(x) + &suffix.unwrap_or_default())
    });
    environment.add_filter("counted", |value: &Value, singular: &str, plural: Option<&str>| {
        let plural = plural.map_or_else(|| format!("{singular}s"), str::to_owned);
        format_optional(value, |x| format!("{} {}", format_fixed(x, 0), if x == 1.0 { singular } else { &plural }))
    });
}

fn add_rounding_filter(
    environment: &mut Environment,
    name: &'static str,
    default_digits: u8,
    format: fn(f64, u8) -> String,
) {
    environment.add_filter(name, move |value: &Value, digits: Option<u8>| {
        format_optional(value, |x| format(x, digits.unwrap_or(default_digits)))
    });
}

/// Returns `None` for an empty or non-finite cell, and an error for a value that is not a number.
pub fn to_number(value: &Value) -> Result<Option<f64>, Error> {
    match value {
        _ if value.is_undefined() => Err(ErrorKind::UndefinedError.into()),
        _ if value.is_none() => Ok(None),
        _ if value.is_number() => Ok(Some(f64::try_from(value.clone())?).filter(|x| x.is_finite())),
        _ => Err(template_error(format!("expected a number, found the {} `{value}`", value.kind()))),
    }
}

fn format_optional(value: &Value, format: impl FnOnce(f64) -> String) -> Result<String, Error> {
    Ok(to_number(value)?.map(format).unwrap_or_default())
}

/// Fixed-point notation with U+2212 as the minus sign and commas as thousands separators. A value that rounds to zero
/// has no sign.
pub fn format_fixed(value: f64, digits: u8) -> String {
    let mut text = format!("{:.*}", usize::from(digits), value.abs());
    let integer_length = text.find('.').unwrap_or(text.len());
    for index in (1..integer_length).rev().filter(|index| (integer_length - index).is_multiple_of(3)) {
        text.insert(index, ',');
    }
    if value < 0.0 && text.contains(|c| ('1'..='9').contains(&c)) { format!("−{text}") } else { text }
}

/// Omits the leading zero, as APA style requires for a quantity that cannot exceed 1.
fn format_proportion(value: f64, digits: u8) -> String {
    let text = format_fixed(value, digits);
    if text.trim_start_matches('−').starts_with("0.") { text.replacen('0', "", 1) } else { text }
}

/// A proportion strictly between 0 and 1 is never rounded to 0% or 100%.
fn format_percent(value: f64, digits: u8) -> String {
    let step = libm::pow(10.0, -f64::from(digits));
    match 100.0 * value {
        x if x > 0.0 && x <= step / 2.0 => format!("< {}%", format_fixed(step, digits)),
        x if x < 100.0 && x >= 100.0 - step / 2.0 => format!("> {}%", format_fixed(100.0 - step, digits)),
        x => format!("{}%", format_fixed(x, digits)),
    }
}

/// Three decimals, or four if the p-value would otherwise be rounded up to .05 or .01.
pub fn format_p_value(p: f64) -> String {
    let rounds_up_to = |&level: &f64| p < level && format_proportion(p, 3) == format_proportion(level, 3);
    match [0.05, 0.01].into_iter().find(rounds_up_to) {
        _ if p < 0.001 => "< .001".to_owned(),
        _ if p > 0.999 => "> .999".to_owned(),
        Some(level) => format_proportion(p.min(level - 0.0001), 4),
        None => format_proportion(p, 3),
    }
}

/// Rounds to `digits` significant digits and drops trailing zeros. The integer part is never rounded.
pub fn format_significant(value: f64, digits: u8) -> String {
    if value == 0.0 || !value.is_finite() {
        return (value + 0.0).to_string();
    }
    let exponent = libm::log10(value.abs()).floor();
    if !(-7.0..15.0).contains(&exponent) {
        return format!("{value:.1e}").replace('-', "−");
    }
    let text = format_fixed(value, (f64::from(digits) - 1.0 - exponent).max(0.0) as u8).replace(',', "");
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The formats are those of the APA Publication Manual (7th ed., 6.36 and 6.38).
    #[test]
    fn number_formats_follow_apa_style() {
        assert_eq!(
            [0.0, 0.00099, 0.001, 0.0312, 0.05, 1.0].map(format_p_value),
            ["< .001", "< .001", ".001", ".031", ".050", "> .999"]
        );
        assert_eq!([0.0497, 0.049999, 0.0098].map(format_p_value), [".0497", ".0499", ".0098"]);
        assert_eq!([-0.004, -1234.567, 123456.0].map(|x| format_fixed(x, 2)), ["0.00", "−1,234.57", "123,456.00"]);
        assert_eq!([-0.25, 1.0, 10.5].map(|x| format_proportion(x, 2)), ["−.25", "1.00", "10.50"]);
        assert_eq!(
            [0.0, 0.0001, 0.535, 0.9999, 1.0].map(|x| format_percent(x, 1)),
            ["0.0%", "< 0.1%", "53.5%", "> 99.9%", "100.0%"]
        );
        assert_eq!(
            [0.5, 1000.0, -0.012345, 0.1 + 0.2].map(|x| format_significant(x, 3)),
            ["0.5", "1000", "−0.0123", "0.3"]
        );
    }
}
