//! CEL's operators and standard functions, and those of Kubernetes' libraries that bear on devices.

use std::cmp::Ordering;

use cel::common::ast::operators as op;

use super::value::Value::{self, Bool, Double, Int, List, Map, Optional, Quantity, Text};
use super::value::Version;
use crate::rules::clipped;

const NAMES: &str = "add asApproximateFloat asInteger bind bool compareTo contains double dyn endsWith equivalent \
    hasValue includes indexOf int intersects isGreaterThan isInteger isLessThan isQuantity isSemver join lastIndexOf \
    lowerAscii major matches max min minor none of or orValue patch quantity replace semver sign size split startsWith \
    string sub substring sum trim uint upperAscii value";
/// In bytes, of what `replace` and `join` make, and of a compiled regular expression.
const LARGEST: usize = 1 << 20;

/// How many different regular expressions one selector may use.
const MOST_PATTERNS: usize = 16;

/// A selector's regular expressions. Compiling one may take milliseconds, so it is not done for each device.
#[derive(Default)]
pub(super) struct Patterns(Vec<(String, Option<regex::Regex>)>);

impl Patterns {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn matches(&mut self, pattern: &str, text: &str) -> Result<bool, String> {
        let at = self.0.iter().position(|(known, _)| known == pattern).unwrap_or(self.0.len());
        if at == MOST_PATTERNS {
            return Err(format!("it uses more than {MOST_PATTERNS} regular expressions"));
        } else if at == self.0.len() {
            self.0.push((pattern.to_owned(), regex::RegexBuilder::new(pattern).size_limit(LARGEST).build().ok()));
        }
        let wrong = || format!("`{}` is not a regular expression, or too large a one", clipped(pattern));
        self.0[at].1.as_ref().map(|regex| regex.is_match(text)).ok_or_else(wrong)
    }
}

pub(super) fn is_known(name: &str) -> bool {
    name.starts_with(['_', '@', '!', '-']) || NAMES.split_whitespace().any(|known| known == name)
}

/// The receiver, if there is one, is the first value.
pub(super) fn apply(name: &str, values: &[Value]) -> Result<Value, String> {
    let found = (operator(name, values).or_else(|| of_text(name, values)))
        .or_else(|| of_collections(name, values).map(Ok))
        .or_else(|| of_amounts(name, values));
    found.unwrap_or_else(|| {
        let kinds: Vec<_> = values.iter().take(4).map(Value::kind).collect();
        Err(format!("`{}` does not take ({})", clipped(name.trim_matches(['_', '@'])), kinds.join(", ")))
    })
}

type Found = Option<Result<Value, String>>;

fn whole(number: Option<i128>) -> Found {
    let range = i128::from(i64::MIN)..=i128::from(u64::MAX);
    Some(number.filter(|n| range.contains(n)).map(Int).ok_or_else(|| "it divides by zero, or overflows".into()))
}

fn operator(name: &str, values: &[Value]) -> Found {
    Some(Ok(match (name, values) {
        (op::LOGICAL_NOT, [Bool(flag)]) => Bool(!flag),
        (op::NEGATE, [Int(number)]) => return whole(number.checked_neg()),
        (op::NEGATE, [Double(number)]) => Double(-number),
        // Kubernetes makes it an error to compare one of these with anything but its like.
        (op::EQUALS | op::NOT_EQUALS, [a @ (Quantity(_) | Value::Version(_)), b]) => {
            Bool(a.compare(b)?.is_eq() == (name == op::EQUALS))
        }
        (op::EQUALS, [a, b]) => Bool(a == b),
        (op::NOT_EQUALS, [a, b]) => Bool(a != b),
        (op::LESS, [a, b]) => Bool(a.order(b)?.is_lt()),
        (op::LESS_EQUALS, [a, b]) => Bool(a.order(b)?.is_le()),
        (op::GREATER, [a, b]) => Bool(a.order(b)?.is_gt()),
        (op::GREATER_EQUALS, [a, b]) => Bool(a.order(b)?.is_ge()),
        (op::ADD, [Int(a), Int(b)]) => return whole(a.checked_add(*b)),
        (op::SUBSTRACT, [Int(a), Int(b)]) => return whole(a.checked_sub(*b)),
        (op::MULTIPLY, [Int(a), Int(b)]) => return whole(a.checked_mul(*b)),
        (op::DIVIDE, [Int(a), Int(b)]) => return whole(a.checked_div(*b)),
        (op::MODULO, [Int(a), Int(b)]) => return whole(a.checked_rem(*b)),
        (op::ADD, [Double(a), Double(b)]) => Double(a + b),
        (op::SUBSTRACT, [Double(a), Double(b)]) => Double(a - b),
        (op::MULTIPLY, [Double(a), Double(b)]) => Double(a * b),
        (op::DIVIDE, [Double(a), Double(b)]) => Double(a / b),
        (op::ADD, [Text(a), Text(b)]) => Text(format!("{a}{b}").into()),
        (op::ADD, [List(a), List(b)]) => List(a.iter().chain(b.iter()).cloned().collect()),
        ("dyn", [any]) | ("int" | "uint", [any @ Int(_)]) | ("double", [any @ Double(_)]) => any.clone(),
        ("string", [any @ Text(_)]) | ("bool", [any @ Bool(_)]) => any.clone(),
        ("int" | "uint", [Double(number)]) => return whole(number.is_finite().then_some(*number as i128)),
        ("double", [Int(number)]) => Double(*number as f64),
        ("string", [Int(number)]) => Text(number.to_string().into()),
        ("string", [Double(number)]) => Text(number.to_string().into()),
        ("string", [Bool(flag)]) => Text(flag.to_string().into()),
        _ => return None,
    }))
}

fn of_text(name: &str, values: &[Value]) -> Found {
    let [Text(text), rest @ ..] = values else { return None };
    let not_a = |kind: &str| format!("`{}` is not {kind}", clipped(text));
    let position = |at: Option<usize>| Int(at.map_or(-1, |at| text[..at].chars().count() as i128));
    let part = |from: i128, to: i128| match 0 <= from && from <= to && to <= text.chars().count() as i128 {
        true => Ok(Text(String::from_iter(text.chars().take(to as usize).skip(from as usize)).into())),
        false => Err("a substring is out of range".to_owned()),
    };
    Some(Ok(match (name, rest) {
        ("size", []) => Int(text.chars().count() as i128),
        ("contains", [Text(part)]) => Bool(text.contains(&**part)),
        ("startsWith", [Text(part)]) => Bool(text.starts_with(&**part)),
        ("endsWith", [Text(part)]) => Bool(text.ends_with(&**part)),
        ("indexOf", [Text(part)]) => position(text.find(&**part)),
        ("lastIndexOf", [Text(part)]) => position(text.rfind(&**part)),
        ("lowerAscii", []) => Text(text.to_ascii_lowercase().into()),
        ("upperAscii", []) => Text(text.to_ascii_uppercase().into()),
        ("trim", []) => Text(text.trim().into()),
        ("split", [Text(by)]) if by.is_empty() => List(text.chars().map(|c| Text(c.to_string().into())).collect()),
        ("split", [Text(by)]) => List(text.split(&**by).map(|part| Text(part.into())).collect()),
        ("replace", [Text(old), Text(new)]) if text.len().saturating_mul(new.len()) <= LARGEST => {
            Text(text.replace(&**old, new).into())
        }
        ("substring", [Int(from)]) => return Some(part(*from, text.chars().count() as i128)),
        ("substring", [Int(from), Int(to)]) => return Some(part(*from, *to)),
        ("int" | "uint", []) => return Some(text.parse::<i64>().map(|n| Int(n.into())).map_err(|_| not_a("an int"))),
        ("double", []) => return Some(text.parse().map(Double).map_err(|_| not_a("a double"))),
        ("bool", []) => return Some(text.to_ascii_lowercase().parse().map(Bool).map_err(|_| not_a("a bool"))),
        ("quantity", []) => return Some(quantity(text).ok_or_else(|| not_a("a quantity such as 80Gi"))),
        ("isQuantity", []) => Bool(quantity(text).is_some()),
        ("semver", [] | [Bool(_)]) => {
            return Some(Version::parse(text, rest == [Bool(true)]).map(|version| Value::Version(version.into())));
        }
        ("isSemver", [] | [Bool(_)]) => Bool(Version::parse(text, rest == [Bool(true)]).is_ok()),
        _ => return None,
    }))
}

fn quantity(text: &str) -> Option<Value> {
    let (sign, size) = text.strip_prefix('-').map_or((1, text), |size| (-1, size));
    Some(Quantity(sign * i128::from(size.parse::<crate::quantity::Quantity>().ok()?.thousandths())))
}

fn of_collections(name: &str, values: &[Value]) -> Option<Value> {
    let covers = |a: &[Value], b: &[Value]| b.iter().all(|item| a.contains(item));
    let extreme = |items: &[Value], wanted: Ordering| {
        let best = items.iter().try_fold(items.first()?, |a, b| Some(if b.order(a)? == wanted { b } else { a }));
        best.cloned()
    };
    Some(match (name, values) {
        ("size", [List(items)]) => Int(items.len() as i128),
        ("size", [Map(pairs)]) => Int(pairs.len() as i128),
        (op::IN, [item, List(items)]) | ("includes", [List(items), item]) => Bool(items.contains(item)),
        ("includes", [one, item]) => Bool(one == item),
        ("contains", [List(a), List(b)]) => Bool(covers(a, b)),
        ("equivalent", [List(a), List(b)]) => Bool(covers(a, b) && covers(b, a)),
        ("intersects", [List(a), List(b)]) => Bool(a.iter().any(|item| b.contains(item))),
        ("indexOf", [List(items), item]) => Int(items.iter().position(|own| own == item).map_or(-1, |at| at as i128)),
        ("min", [List(items)]) => extreme(items, Ordering::Less)?,
        ("max", [List(items)]) => extreme(items, Ordering::Greater)?,
        ("sum", [List(items)]) => items.iter().try_fold(Int(0), |a, b| operator(op::ADD, &[a, b.clone()])?.ok())?,
        ("join", [List(items), rest @ ..]) => {
            let by = if let [Text(by)] = rest { by } else { rest.is_empty().then_some("")? };
            let texts = items.iter().map(|item| if let Text(text) = item { Some(&**text) } else { None });
            let texts =
                texts.collect::<Option<Vec<_>>>().filter(|all| all.len().saturating_mul(by.len()) <= LARGEST)?;
            Text(texts.join(by).into())
        }
        ("of", [any]) => Value::optional(Some(any.clone())),
        ("none", []) => Optional(None),
        ("hasValue", [Optional(inner)]) => Bool(inner.is_some()),
        ("value", [Optional(inner)]) => inner.as_deref()?.clone(),
        ("orValue", [Optional(inner), other]) => inner.as_deref().unwrap_or(other).clone(),
        ("or", [Optional(a), Optional(b)]) => Optional(a.clone().or(b.clone())),
        _ => return None,
    })
}

fn of_amounts(name: &str, values: &[Value]) -> Found {
    let amount = |value: &Value| match value {
        Quantity(thousandths) => Some(*thousandths),
        Int(units) => units.checked_mul(1000),
        _ => None,
    };
    Some(Ok(match (name, values) {
        ("compareTo", [a, b]) => Int(a.compare(b)? as i128),
        ("isGreaterThan", [a, b]) => Bool(a.compare(b)?.is_gt()),
        ("isLessThan", [a, b]) => Bool(a.compare(b)?.is_lt()),
        ("add", [Quantity(a), b]) => Quantity(a.saturating_add(amount(b)?)),
        ("sub", [Quantity(a), b]) => Quantity(a.saturating_sub(amount(b)?)),
        ("sign", [Quantity(a)]) => Int(a.signum()),
        ("isInteger", [Quantity(a)]) => Bool(a % 1000 == 0),
        ("asInteger", [Quantity(a)]) if a % 1000 == 0 => return whole(Some(a / 1000)),
        ("asApproximateFloat", [Quantity(a)]) => Double(*a as f64 / 1000.0),
        ("major", [Value::Version(version)]) => Int(version.numbers[0].into()),
        ("minor", [Value::Version(version)]) => Int(version.numbers[1].into()),
        ("patch", [Value::Version(version)]) => Int(version.numbers[2].into()),
        _ => return None,
    }))
}
