//! A map of strings that is only gone through once. A Node has dozens of labels, and a `String` for each key and value
//! costs more than parsing them does.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, Visitor};

#[derive(Default)]
pub(super) struct TextMap {
    text: String,
    /// Where each key starts, where its value does, and where that ends.
    entries: Vec<[usize; 3]>,
}

impl TextMap {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|&[key, value, end]| (&self.text[key..value], &self.text[value..end]))
    }
}

impl<'de> Deserialize<'de> for TextMap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<TextMap, D::Error> {
        deserializer.deserialize_map(TextMap::default())
    }
}

impl<'de> Visitor<'de> for TextMap {
    type Value = TextMap;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<TextMap, A::Error> {
        let mut key = 0;
        while let Some(value) = map.next_key_seed(Append(&mut self.text))? {
            let end = map.next_value_seed(Append(&mut self.text))?;
            self.entries.push([key, value, end]);
            key = end;
        }
        Ok(self)
    }
}

/// Reads a string onto the end of this one, and gives the new length.
struct Append<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Append<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Append<'_> {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<usize, E> {
        self.0.push_str(text);
        Ok(self.0.len())
    }
}
