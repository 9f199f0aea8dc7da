//! The deserializer's error. It starts as a message and gathers its position and path on the way out.

use std::fmt::{self, Display, Write};

use serde::de::{self, Expected, Unexpected};

use super::Field;
use crate::Error;
use crate::error::{quoted, shortened};
use crate::near::{did_you_mean, near_match};
use crate::source::Source;
use crate::tree::Value;

#[derive(Debug)]
pub(super) struct Problem(Box<Details>);

#[derive(Debug, Default)]
struct Details {
    message: String,
    offset: Option<usize>,
    /// Innermost first.
    path: Vec<Step>,
    missing: Option<&'static str>,
    null_field: Option<Field>,
}

#[derive(Debug)]
pub(super) enum Step {
    Key(String),
    Index(usize),
}

impl Problem {
    pub fn new(message: String) -> Self {
        Self(Box::new(Details { message, ..Details::default() }))
    }

    pub fn mismatch(expected: &str, found: Value, hint: &str) -> Self {
        Self::new(format!("expected {expected}, found {}{hint}", found.describe()))
    }

    /// The first position given is the innermost, and stays.
    pub fn at(mut self, value: Value) -> Self {
        self.0.offset.get_or_insert(value.offset());
        self
    }

    pub fn under(mut self, step: Step) -> Self {
        self.0.path.push(step);
        self
    }

    /// Adds what the mapping shows about a field that its struct missed: it was null, or it is misspelt.
    pub fn in_struct(mut self, mapping: Value, fields: &'static [&'static str]) -> Self {
        let Some(name) = self.0.missing.take().filter(|_| self.0.offset.is_none()) else { return self };
        if mapping.get(name).is_some() {
            self.0.null_field = Some((fields, name));
            return self;
        }
        let unknown = mapping.entries().map(|(key, _)| key.name()).filter(|key| !fields.contains(key));
        let Some((key, _)) = near_match(name, unknown).and_then(|key| mapping.entry(key)) else { return self };
        self.0.message = format!("unknown field {}; did you mean `{name}`, which is required?", quoted(key.name()));
        self.at(key)
    }

    pub fn null_field(&self) -> Option<Field> {
        self.0.null_field
    }

    pub fn into_error(self, source: &Source) -> Error {
        source.error(self.0.offset.unwrap_or_default(), self.to_string())
    }

    fn unknown(what: &str, written: &str, known: &[&str]) -> Self {
        let hint = match near_match(written, known.iter().copied()) {
            None if !known.is_empty() => format!("; expected one of `{}`", known.join("`, `")),
            near => did_you_mean(near),
        };
        Self::new(format!("unknown {what} {}{hint}", quoted(written)))
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.0.path.iter().rev().enumerate() {
            match step {
                Step::Index(index) => write!(f, "[{index}]")?,
                // As Kubernetes writes it: `limits[nvidia.com/gpu]`.
                Step::Key(key) if key.contains(['.', '/', ' ']) => write!(f, "[{}]", shortened(key, 120))?,
                Step::Key(key) => {
                    if depth > 0 {
                        f.write_char('.')?;
                    }
                    f.write_str(&shortened(key, 120))?;
                }
            }
        }
        if !self.0.path.is_empty() {
            f.write_str(": ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Problem {}

impl de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        // A visitor may quote the input, whatever is in it and however long it is.
        Self::new(shortened(&message.to_string(), 500))
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Unit | Unexpected::Option => "no value".to_owned(),
            Unexpected::Seq => "a list".to_owned(),
            Unexpected::Map => "a mapping".to_owned(),
            Unexpected::Str(text) => quoted(text),
            Unexpected::Bool(value) => format!("`{value}`"),
            Unexpected::Signed(value) => format!("`{value}`"),
            Unexpected::Unsigned(value) => format!("`{value}`"),
            Unexpected::Float(value) => format!("`{value}`"),
            other => other.to_string(),
        };
        Self::custom(format_args!("expected {expected}, found {found}"))
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(written: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", written, known)
    }

    fn unknown_field(written: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("field", written, known)
    }

    fn missing_field(name: &'static str) -> Self {
        let mut problem = Self::new(format!("the field `{name}` is missing"));
        problem.0.missing = Some(name);
        problem
    }
}
