//! A serde deserializer over the tree, whose errors know their position and field path.

mod access;
mod problem;
mod value;

use std::cell::RefCell;

use serde::de::DeserializeOwned;

use crate::source::Source;
use crate::tree::Value;
use crate::{Error, Warning};

/// A field of a struct, which is known by its list of fields.
type Field = (&'static [&'static str], &'static str);

struct Context<'a> {
    source: &'a Source<'a>,
    /// The fields that are given their null, because they have no default to fall back on.
    required: &'a [Field],
    warnings: RefCell<Vec<Warning>>,
}

/// Kubernetes reads a null field as an absent one, so `replicas: null` is the default and not zero. serde does not
/// tell which fields have defaults, so null fields are left out at first; when a struct then misses one, the parse
/// starts again with that field kept. That happens at most once for each field of the caller's types.
pub(crate) fn parse<T: DeserializeOwned>(
    source: &Source,
    root: Value,
    warnings: &mut Vec<Warning>,
) -> Result<T, Error> {
    let mut required = Vec::new();
    loop {
        let context = Context { source, required: &required, warnings: RefCell::default() };
        let result = T::deserialize(value::ValueDeserializer { context: &context, value: root, is_key: false });
        let mut found = context.warnings.into_inner();
        match result.as_ref().err().and_then(problem::Problem::null_field) {
            Some(field) if !required.contains(&field) => required.push(field),
            _ => {
                found.sort();
                found.dedup();
                warnings.append(&mut found);
                return result.map_err(|problem| problem.at(root).into_error(source));
            }
        }
    }
}
