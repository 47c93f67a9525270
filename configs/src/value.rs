//! Gives a value the type that its key needs, so that `--set` values need no quotes.

use toml::Value;

use crate::schema::{Node, Shape};
use crate::text::excerpt;
use crate::{Error, key, suggest};

/// Deeper than any value of the models, and far from the end of the stack.
const DEEPEST: usize = 16;

/// Reads a `--set` value. Arrays and inline tables are taken apart, and all else stays text for [`typed`].
pub(crate) fn loose(text: &str) -> Value {
    nested(text, DEEPEST)
}

fn nested(text: &str, depth: usize) -> Value {
    let text = text.trim();
    let between =
        |open: char, close: char| text.strip_prefix(open)?.strip_suffix(close).filter(|_| depth > 0);
    let field = |item: &str| {
        let (name, value) = item.split_once('=')?;
        Some((name.trim().trim_matches('"').to_owned(), nested(value, depth - 1)))
    };
    if let Some(inner) = between('[', ']') {
        Value::Array(items(inner).into_iter().map(|item| nested(item, depth - 1)).collect())
    } else if let Some(table) =
        between('{', '}').and_then(|inner| items(inner).into_iter().map(field).collect())
    {
        Value::Table(table)
    } else {
        text.parse::<Value>().ok().filter(Value::is_str).unwrap_or_else(|| text.into())
    }
}

/// Splits at the commas that are outside quotes and brackets.
fn items(text: &str) -> Vec<&str> {
    let (mut depth, mut quote) = (0, None);
    let parts = text.split(|c| {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && quote.is_none()
    });
    let mut items: Vec<_> = parts.collect();
    items.pop_if(|last| last.trim().is_empty());
    items
}

/// A value as it would follow `--set KEY=`.
pub fn spelling(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Splits a list at the commas that are outside quotes and brackets.
pub fn split(text: &str) -> Vec<String> {
    items(text).into_iter().map(|item| item.trim().to_owned()).collect()
}

/// A number without a unit, as people type it: `1e6`, `100k`, `4Ki` or `70%`. As in a rate, `k` is 1,000.
fn number(text: &str) -> Option<f64> {
    let text = text.replace('_', "");
    let ends = [
        ("Ki", 1024.0, 0),
        ("Mi", 1_048_576.0, 0),
        ("k", 1.0, 3),
        ("K", 1.0, 3),
        ("M", 1.0, 6),
        ("G", 1.0, 9),
        ("%", 1.0, -2),
    ];
    // The power of ten goes into the text, so that `70%` is exactly what `0.7` is.
    let scaled = |&(end, factor, power): &(&str, f64, i32)| {
        Some(format!("{}e{power}", text.strip_suffix(end)?.trim()).parse::<f64>().ok()? * factor)
    };
    text.parse().ok().or_else(|| ends.iter().find_map(scaled)).filter(|number| number.is_finite())
}

/// Converts `value` to the type of `node`, or says why it cannot be one.
pub(crate) fn typed(dotted: &str, node: Node, value: &Value) -> Result<Value, Error> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    let wrong = |wanted: &str| {
        let error = Error::refused(format!("`{dotted}` must be {wanted}, not `{}`", excerpt(&text)));
        if text.contains(',') && text.replace(',', "").parse::<f64>().is_ok() && wanted.contains("number") {
            return error
                .help("a comma may mark decimals or thousands: write digits, and a point for decimals");
        }
        if node.help.is_empty() { error } else { error.help(node.help.replace('\n', " ")) }
    };
    let number = || number(&text);
    let integer = || text.replace('_', "").parse::<i64>().ok();
    match (node.shape(), value) {
        (Shape::Table | Shape::Map, Value::Table(table)) => {
            let field = |(name, value): (&String, &Value)| {
                let child = node.child(name).ok_or_else(|| node.unknown(dotted, name))?;
                Ok((name.clone(), typed(&key::join(dotted, name), child, value)?))
            };
            table.iter().map(field).collect::<Result<_, _>>().map(Value::Table)
        }
        (Shape::Table | Shape::Map, _) => Err(wrong("a table").help(match node.fields().first() {
            _ if key::preset_kind(dotted).is_some() => format!("to choose a preset, set `{dotted}.preset`"),
            Some(first) => format!("set its keys, such as `{dotted}.{first}`"),
            None => format!("name an entry, as in `{dotted}.NAME`"),
        })),
        (Shape::List(item, length), Value::Array(values)) => match length {
            Some(length) if values.len() as u64 != length => Err(wrong(&format!("an array of {length}"))),
            _ => values
                .iter()
                .map(|value| typed(dotted, item, value))
                .collect::<Result<_, _>>()
                .map(Value::Array),
        },
        (Shape::List(..), Value::String(_)) => match loose(&format!("[{text}]")) {
            list @ Value::Array(_) => typed(dotted, node, &list),
            _ => Err(wrong("an array")),
        },
        (Shape::List(..), _) => Err(wrong("an array")),
        (Shape::Choice(choices), _) => {
            let plain = |word: &str| word.to_lowercase().replace('_', "-");
            let choice = choices.iter().find(|choice| plain(choice) == plain(&text));
            choice.map(|&choice| choice.into()).ok_or_else(|| {
                Error::refused(format!("`{dotted}` cannot be `{text}`"))
                    .help(suggest::one_of(&text, &choices))
            })
        }
        (Shape::Integer { least, most }, _) => {
            let whole = || number().filter(|number| number.fract() == 0.0).map(|number| number as i128);
            let whole = integer().map(i128::from).or_else(whole).ok_or_else(|| wrong("a whole number"))?;
            let fits = i64::try_from(whole).ok().filter(|whole| (least..=most).contains(whole));
            // Zero may be only its type's bound, so that a range would promise too much.
            let bounds = if whole < 0 && least == 0 {
                "a whole number without a minus sign".into()
            } else {
                format!("from {least} to {most}")
            };
            fits.map(Value::Integer).ok_or_else(|| wrong(&bounds))
        }
        (Shape::Float { least, most }, _) => match number().ok_or_else(|| wrong("a number"))? {
            number if number < least => Err(wrong(&format!("at least {least}"))),
            number if number > most => Err(wrong(&format!("at most {most}"))),
            number => Ok(number.into()),
        },
        (Shape::Flag, _) => match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true.into()),
            "false" | "no" | "off" | "0" => Ok(false.into()),
            _ => Err(wrong("`true` or `false`")),
        },
        (Shape::Text, Value::String(_)) => Ok(value.clone()),
        (Shape::Text, Value::Integer(_)) => Ok(text.into()),
        (Shape::Text, _) => Err(wrong("a string")),
        (Shape::Other, _) => Ok(integer().map_or_else(|| value.clone(), Value::Integer)),
    }
}
