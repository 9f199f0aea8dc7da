//! Takes a list apart as it arrives, so that memory does not depend on how large its objects are.

use serde::Deserialize;
use serde_json::Deserializer;
use serde_json::value::RawValue;

use crate::api::{Failure, from_json};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ListMeta {
    pub resource_version: String,
    pub r#continue: String,
}

/// What is to come next.
#[derive(Default)]
enum Place {
    #[default]
    Start,
    Key,
    ValueOf(String),
    Item,
    End,
}

#[derive(Default)]
pub(crate) struct Listing {
    place: Place,
    meta: ListMeta,
}

impl Listing {
    /// Hands over the items that have arrived whole, and leaves in `buffer` what has yet to.
    pub fn read(&mut self, buffer: &mut Vec<u8>, mut each: impl FnMut(&RawValue)) -> Result<(), Failure> {
        let mut rest = buffer.trim_ascii_start();
        while let Some(&byte) = rest.first() {
            let mut length = 1;
            match (&self.place, byte) {
                (Place::Key | Place::Item, b',') | (Place::ValueOf(_), b':') => {}
                (Place::Start, b'{') | (Place::Item, b']') => self.place = Place::Key,
                (Place::Key, b'}') => self.place = Place::End,
                (Place::ValueOf(key), b'[') if key == "items" => self.place = Place::Item,
                (Place::Start | Place::End, _) => return Err(Failure::NoAnswer("what came is not a list".into())),
                _ => {
                    let Some(value) = first_value(rest)? else { break };
                    length = value.get().len();
                    self.take(value, &mut each)?;
                }
            }
            rest = rest[length..].trim_ascii_start();
        }
        buffer.drain(..buffer.len() - rest.len());
        Ok(())
    }

    fn take(&mut self, value: &RawValue, each: &mut impl FnMut(&RawValue)) -> Result<(), Failure> {
        match &self.place {
            Place::Key => self.place = Place::ValueOf(from_json(value.get().as_bytes())?),
            Place::ValueOf(key) => {
                if key == "metadata" {
                    self.meta = from_json(value.get().as_bytes())?;
                }
                self.place = Place::Key;
            }
            _ => each(value),
        }
        Ok(())
    }

    pub fn finish(self) -> Result<ListMeta, Failure> {
        match self.place {
            Place::End => Ok(self.meta),
            _ => Err(Failure::NoAnswer("the list was cut short".into())),
        }
    }
}

/// `None` until something follows it, since a number may have more digits to come.
fn first_value(text: &[u8]) -> Result<Option<&RawValue>, Failure> {
    // A number that is cut after one of these would be taken for a wrong one.
    let text = &text[..text.iter().rposition(|byte| !b"+-.eE".contains(byte)).map_or(0, |last| last + 1)];
    match Deserializer::from_slice(text).into_iter::<&RawValue>().next() {
        Some(Ok(value)) => Ok((value.get().len() < text.len()).then_some(value)),
        Some(Err(error)) if !error.is_eof() => Err(Failure::unanswered(&error)),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The items, the metadata, and the most that was ever kept.
    fn in_pieces(text: &str, size: usize) -> Result<(Vec<String>, ListMeta, usize), Failure> {
        let (mut listing, mut buffer, mut items, mut most) = (Listing::default(), Vec::new(), Vec::new(), 0);
        for piece in text.as_bytes().chunks(size) {
            buffer.extend(piece);
            listing.read(&mut buffer, |item| items.push(item.get().to_owned()))?;
            most = most.max(buffer.len());
        }
        Ok((items, listing.finish()?, most))
    }

    #[test]
    fn a_list_reads_the_same_wherever_it_is_cut() {
        let items = [r#"{"a":"]},\"é\u00e9\ud83d\ude00😀","items":[1,-2.5e3,true,null]}"#, "{}", r#"{"b":{"c":[]}}"#];
        let meta = r#""metadata" : {"resourceVersion":"7","continue":"next"}"#;
        let built_in = format!("{{\"kind\":\"L\",{meta},\"count\":12,\"items\":[{}]}}\n", items.join(","));
        let custom = format!(" {{\n\"items\": [ {} ],\n\"kind\":\"L\", {meta} }}", items.join(" ,\n"));
        for (text, size) in [built_in, custom].iter().flat_map(|text| (1..=text.len()).map(move |size| (text, size))) {
            let (read, meta, most) = in_pieces(text, size).unwrap();
            assert_eq!(read, items);
            assert_eq!((&*meta.resource_version, &*meta.r#continue), ("7", "next"));
            assert!(most <= items[0].len());
        }
    }

    #[test]
    fn only_a_whole_list_counts() {
        assert_eq!(in_pieces(r#"{"items":null,"metadata":{}}"#, 3).unwrap().0.len(), 0);
        let text = r#"{"metadata":{},"items":[{"a":1},{}]}"#;
        assert!((0..text.len()).all(|end| in_pieces(&text[..end], 5).is_err()));
        assert!(
            ["<html>", "[]", r#"{"items":[{"a"]}"#, "{}{}", "{1:2}"].iter().all(|text| in_pieces(text, 2).is_err())
        );
    }
}
