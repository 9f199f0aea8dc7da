//! Walks lists, mappings and enums for serde, and marks each error with the step it came through.

use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::Context;
use super::problem::{Problem, Step};
use super::value::ValueDeserializer;
use crate::tree::Value;

fn read_key<'de, S: DeserializeSeed<'de>>(context: &Context, key: Value, seed: S) -> Result<S::Value, Problem> {
    seed.deserialize(ValueDeserializer { context, value: key, is_key: true }).map_err(|problem| problem.at(key))
}

fn read_entry<'a, T>(
    context: &'a Context<'a>,
    (key, value): (Value<'a>, Value<'a>),
    read: impl FnOnce(ValueDeserializer<'a>) -> Result<T, Problem>,
) -> Result<T, Problem> {
    // A value that was left out has no place of its own.
    let place = if value.is_null() { key } else { value };
    read(ValueDeserializer { context, value, is_key: false })
        .map_err(|problem| problem.at(place).under(Step::Key(key.name().to_owned())))
}

pub(super) struct Items<'a, I> {
    pub context: &'a Context<'a>,
    pub items: I,
}

impl<'de, 'a, I: ExactSizeIterator<Item = (usize, Value<'a>)>> de::SeqAccess<'de> for Items<'a, I> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let Some((index, value)) = self.items.next() else { return Ok(None) };
        seed.deserialize(ValueDeserializer { context: self.context, value, is_key: false })
            .map(Some)
            .map_err(|problem| problem.at(value).under(Step::Index(index)))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

pub(super) struct Entries<'a, I> {
    pub context: &'a Context<'a>,
    pub entries: I,
    pub current: Option<(Value<'a>, Value<'a>)>,
}

impl<'de, 'a, I: Iterator<Item = (Value<'a>, Value<'a>)>> de::MapAccess<'de> for Entries<'a, I> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        self.current = self.entries.next();
        self.current.map(|(key, _)| read_key(self.context, key, seed)).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let entry = self.current.take().ok_or_else(|| Problem::new("a value was asked for before its key".into()))?;
        read_entry(self.context, entry, |value| seed.deserialize(value))
    }
}

/// An enum variant with content, written as a mapping with one key.
pub(super) struct Variant<'a> {
    pub context: &'a Context<'a>,
    pub entry: (Value<'a>, Value<'a>),
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Problem;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Problem> {
        Ok((read_key(self.context, self.entry.0, seed)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Problem;

    fn unit_variant(self) -> Result<(), Problem> {
        read_entry(self.context, self.entry, de::Deserialize::deserialize)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Problem> {
        read_entry(self.context, self.entry, |value| seed.deserialize(value))
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Problem> {
        read_entry(self.context, self.entry, |value| value.deserialize_tuple(length, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value, Problem> {
        read_entry(self.context, self.entry, |value| value.deserialize_struct("", fields, visitor))
    }
}
