//! A deserializer that copies what it is asked for, so that the readers' own types are the list of what is kept.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Error, Map, Value};

use crate::reader::Source;

/// Several readings of one `from` add up in `to`.
pub(crate) struct Copying<'a, 'de> {
    pub from: &'de Value,
    pub to: &'a mut Value,
}

impl<'a, 'de> Copying<'a, 'de> {
    pub fn by_ref(&mut self) -> Copying<'_, 'de> {
        Copying { from: self.from, to: self.to }
    }

    /// Keeps what a `T` reads. If it is no `T`, that includes the value at fault.
    pub fn keep<T: DeserializeOwned>(mut self) {
        _ = self.parse::<T>();
    }

    /// The part at a JSON pointer, if there is one.
    pub fn at(self, pointer: &str) -> Option<Self> {
        self.from.pointer(pointer)?;
        pointer.split('/').skip(1).try_fold(self, |at, step| at.inner(&step.replace("~1", "/").replace("~0", "~")))
    }

    /// What leads to each item of a list, or each value of a mapping.
    pub fn steps(&self) -> Vec<String> {
        match self.from {
            Value::Object(fields) => fields.keys().cloned().collect(),
            from => (0..from.as_array().map_or(0, Vec::len)).map(|at| at.to_string()).collect(),
        }
    }

    pub fn inner(mut self, step: &str) -> Option<Self> {
        self.outline();
        match (self.from, self.to) {
            (Value::Object(from), Value::Object(to)) => {
                Some(Copying { from: from.get(step)?, to: to.entry(step).or_insert(Value::Null) })
            }
            (Value::Array(from), Value::Array(to)) => {
                let at: usize = step.parse().ok()?;
                Some(Copying { from: from.get(at)?, to: to.get_mut(at)? })
            }
            _ => None,
        }
    }

    /// Copies a scalar, and of a list or a mapping only that it is one.
    pub fn outline(&mut self) {
        if self.to.is_null() {
            *self.to = match self.from {
                Value::Object(_) => Value::Object(Map::new()),
                Value::Array(items) => Value::Array(vec![Value::Null; items.len()]),
                scalar => scalar.clone(),
            };
        }
    }

    fn entries<V: Visitor<'de>>(mut self, known: Option<&[&str]>, visitor: V) -> Result<V::Value, Error> {
        self.outline();
        match (self.from, self.to) {
            (Value::Object(from), Value::Object(to)) => {
                let from = from.iter().filter(|(key, _)| known.is_none_or(|known| known.contains(&key.as_str())));
                visitor.visit_map(Entries { from, to, next: None })
            }
            (from, _) => from.deserialize_map(visitor),
        }
    }
}

impl Source for Copying<'_, '_> {
    type Error = Error;

    fn parse<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        T::deserialize(self.by_ref())
    }
}

impl<'de> Deserializer<'de> for Copying<'_, 'de> {
    type Error = Error;

    /// A reader that takes any value does not show which parts it uses, so none of them is kept.
    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.outline();
        self.from.deserialize_any(visitor)
    }

    /// Only that there is something can matter.
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.to.is_null() && !self.from.is_array() {
            *self.to = Value::Object(Map::new());
        }
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.from.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.outline();
        self.from.deserialize_enum(name, variants, visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.outline();
        match (self.from, self.to) {
            (Value::Array(from), Value::Array(to)) => visitor.visit_seq(Items(from.iter().zip(to))),
            (from, _) => from.deserialize_seq(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.entries(None, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.entries(Some(fields), visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct tuple
        tuple_struct identifier
    }
}

struct Items<I>(I);

impl<'a, 'de, I: Iterator<Item = (&'de Value, &'a mut Value)>> SeqAccess<'de> for Items<I> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.0.next().map(|(from, to)| seed.deserialize(Copying { from, to })).transpose()
    }
}

struct Entries<'a, 'de, I> {
    from: I,
    to: &'a mut Map<String, Value>,
    next: Option<(&'de String, &'de Value)>,
}

impl<'de, I: Iterator<Item = (&'de String, &'de Value)>> MapAccess<'de> for Entries<'_, 'de, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.next = self.from.next();
        self.next.map(|(key, _)| seed.deserialize(BorrowedStrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (key, from) = self.next.take().expect("serde asks for a key before its value");
        seed.deserialize(Copying { from, to: self.to.entry(key).or_insert(Value::Null) })
    }
}
