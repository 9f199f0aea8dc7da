//! Gives one node to serde as the type that is asked for.

use std::fmt::Display;

use serde::de::{self, IntoDeserializer, Visitor};

use super::Context;
use super::access::{Entries, Items, Variant};
use super::problem::Problem;
use crate::error::quoted;
use crate::near::is_evident_typo;
use crate::tree::Value;
use crate::{Warning, scalar};

#[derive(Clone, Copy)]
pub(super) struct ValueDeserializer<'a> {
    pub context: &'a Context<'a>,
    pub value: Value<'a>,
    /// Keys are strings whatever they look like, and JSON has to quote one that is meant as a number.
    pub is_key: bool,
}

impl<'a> ValueDeserializer<'a> {
    fn string(self) -> Option<&'a str> {
        if self.is_key { self.value.text() } else { self.value.string() }
    }

    /// Reads a number or a boolean, which must not be in quotes.
    fn unquoted<T>(self, expected: &str, read: fn(&str) -> Option<T>) -> Result<T, Problem> {
        match self.value.text().and_then(read) {
            Some(value) if self.is_key || self.value.plain().is_some() => Ok(value),
            Some(_) => Err(Problem::mismatch(expected, self.value, "; drop the quotes")),
            None => Err(Problem::mismatch(expected, self.value, "")),
        }
    }

    fn integer<T: TryFrom<i128> + Display>(self, min: T, max: T) -> Result<T, Problem> {
        T::try_from(self.unquoted("a whole number", scalar::whole_number)?)
            .map_err(|_| Problem::mismatch(&format!("a whole number from {min} to {max}"), self.value, ""))
    }

    fn require_mapping(self) -> Result<(), Problem> {
        if self.value.is_map() || self.value.is_null() {
            return Ok(());
        }
        let lacks_space = self.value.plain().is_some_and(|text| text.contains(':'));
        Err(Problem::mismatch("a mapping", self.value, if lacks_space { "; put a space after the `:`" } else { "" }))
    }

    fn warn_of_typos(self, fields: &[&str]) {
        for (key, _) in self.value.entries().filter(|(key, _)| !fields.contains(&key.name())) {
            let is_meant = |field: &&&str| is_evident_typo(key.name(), field) && self.value.get(field).is_none();
            if let Some(field) = fields.iter().find(is_meant) {
                self.context.warnings.borrow_mut().push(Warning {
                    location: self.context.source.location(key.offset()),
                    message: format!("unknown field {} is ignored; did you mean `{field}`?", quoted(key.name())),
                });
            }
        }
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            visitor.$visit(self.integer(<$type>::MIN, <$type>::MAX)?)
        }
    )*};
}

macro_rules! same_as {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for ValueDeserializer<'_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let Some(text) = self.value.text() else {
            return if self.value.is_map() { self.deserialize_map(visitor) } else { self.deserialize_seq(visitor) };
        };
        if self.is_key || self.value.plain().is_none() {
            visitor.visit_str(text)
        } else if self.value.is_null() {
            visitor.visit_unit()
        } else if let Some(value) = scalar::boolean(text) {
            visitor.visit_bool(value)
        } else if let Some(whole) = scalar::integer(text) {
            match (u64::try_from(whole), i64::try_from(whole)) {
                (Ok(value), _) => visitor.visit_u64(value),
                (_, Ok(value)) => visitor.visit_i64(value),
                _ => visitor.visit_str(text),
            }
        } else if let Some(value) = scalar::exact_float(text) {
            visitor.visit_f64(value)
        } else {
            visitor.visit_str(text)
        }
    }

    integers! {
        deserialize_i8 visit_i8 i8,
        deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64,
        deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
        deserialize_u128 visit_u128 u128,
    }

    same_as!(deserialize_f64: deserialize_f32);
    same_as!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    same_as!(deserialize_str: deserialize_bytes deserialize_byte_buf);

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(self.unquoted("true or false", scalar::boolean)?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_f64(self.unquoted("a number", scalar::float)?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.string() {
            Some(text) => visitor.visit_str(text),
            None => Err(Problem::mismatch(&(&visitor as &dyn de::Expected).to_string(), self.value, "")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.value.is_null() { visitor.visit_unit() } else { Err(Problem::mismatch("no value", self.value, "")) }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if !self.value.is_list() && !self.value.is_null() {
            let hint = if self.value.is_map() { "; start each item with `- `" } else { "" };
            return Err(Problem::mismatch("a list", self.value, hint));
        }
        visitor.visit_seq(Items { context: self.context, items: self.value.items().enumerate() })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Problem> {
        match self.value.items().len() {
            found if self.value.is_list() && found != length => {
                Err(Problem::new(format!("expected a list of {length} items, found {found}")))
            }
            _ => self.deserialize_seq(visitor),
        }
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.require_mapping()?;
        visitor.visit_map(Entries { context: self.context, entries: self.value.entries(), current: None })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.require_mapping()?;
        let is_left_out = |name| fields.contains(&name) && !self.context.required.contains(&(fields, name));
        let entries = self.value.entries().filter(|(key, value)| !(value.is_null() && is_left_out(key.name())));
        let read = visitor
            .visit_map(Entries { context: self.context, entries, current: None })
            .map_err(|problem| problem.in_struct(self.value, fields))?;
        self.warn_of_typos(fields);
        Ok(read)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let mut entries = self.value.entries();
        match (self.string(), entries.next(), entries.next()) {
            (Some(name), _, _) => visitor.visit_enum(name.into_deserializer()),
            (_, Some(entry), None) => visitor.visit_enum(Variant { context: self.context, entry }),
            _ => Err(Problem::mismatch(&format!("one of `{}`", variants.join("`, `")), self.value, "")),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }
}
