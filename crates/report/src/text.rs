//! Names and numbers as text.

use serde_json::Value;

/// `text` on one line, without the control characters that would steer a terminal or break an SVG file.
pub(crate) fn printable(text: &str) -> String {
    let harmless = |letter: char| match letter {
        '\n' | '\r' | '\t' => ' ',
        _ if letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}') => char::REPLACEMENT_CHARACTER,
        _ => letter,
    };
    text.chars().map(harmless).collect()
}

/// `text` as a field of a CSV file. A spreadsheet would run one that starts like a formula; after an apostrophe it stays text.
pub fn spreadsheet_text(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

/// At most `limit` characters. The middle is left out, because names in a study tend to differ at their ends.
pub(crate) fn shortened(text: &str, limit: usize) -> String {
    let letters: Vec<char> = printable(text).chars().collect();
    if letters.len() <= limit {
        return letters.into_iter().collect();
    }
    let head = limit / 3;
    let tail = limit - head - 1;
    let start: String = letters[..head].iter().collect();
    let end: String = letters[letters.len() - tail..].iter().collect();
    format!("{start}…{end}")
}

/// A count with commas between thousands.
pub(crate) fn count(value: usize) -> String {
    if value < 1000 { value.to_string() } else { format!("{},{:03}", count(value / 1000), value % 1000) }
}

/// A number with a true minus sign, and an exponent if it is huge.
pub(crate) fn decimal(value: f64, places: usize) -> String {
    let digits = if value.abs() < 1e7 { format!("{:.places$}", value.abs()) } else { format!("{:.2e}", value.abs()) };
    if value < 0.0 { format!("−{digits}") } else { digits }
}

/// A rate in per cent with no more digits than it needs: 0.001 is `0.1`.
pub(crate) fn short_percent(rate: f64) -> String {
    ((rate * 1e10).round() / 1e8).to_string()
}

/// A recipe value, briefly: `[center, lda = 100]`.
pub(crate) fn setting(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(setting).collect::<Vec<_>>().join(", ")),
        Value::Object(table) if table.len() == 1 => settings(table),
        Value::Object(table) => format!("{{{}}}", settings(table)),
        other => other.to_string(),
    }
}

/// `key = value`, for each of some recipe keys.
pub(crate) fn settings<'a>(changes: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    changes.into_iter().map(|(key, value)| format!("{key} = {}", setting(value))).collect::<Vec<_>>().join(", ")
}

/// The items in order of first appearance, each once.
pub(crate) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}
