//! Feeds the builder from serde_json, which is several times quicker than reading JSON as YAML.
//!
//! serde_json reports no positions, so a cursor follows it through the text. Scalars are taken raw, which gives
//! their length and keeps numbers as written; between values there is only white space and punctuation to step over.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::builder::Builder;
use super::{Stop, hints};
use crate::source::Source;

/// Whether the text opens as JSON does, as opposed to YAML's `{kind: Node}` or Helm's `{{`.
pub(super) fn is_likely(text: &str) -> bool {
    let mut marks = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).skip_while(|&byte| byte == b'[');
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"' | b'}')) | (Some(b']'), _))
}

pub(super) fn parse<'t>(source: &'t Source<'t>, start: usize, builder: &mut Builder<'t, '_, '_>) -> Result<(), Stop> {
    let mut walk = Walk { source, builder, cursor: start, stop: None };
    loop {
        let rest = source.text.get(walk.cursor..).unwrap_or_default().trim_ascii_start();
        if rest.is_empty() {
            return Ok(());
        }
        let start = source.text.len() - rest.len();
        if !rest.starts_with(['{', '[']) {
            return Err(Stop::Syntax(source.error(start, "not valid JSON: expected another object or the end")));
        }
        walk.builder.start_document(start);
        if let Err(error) = (&mut walk).deserialize(&mut serde_json::Deserializer::from_str(rest)) {
            return Err(walk.stop.unwrap_or_else(|| explain(source, start, &error)));
        }
        if !walk.builder.wants_more_documents() {
            return Ok(());
        }
    }
}

/// `start` is where the parser that failed began. It counts lines by line feeds and columns in bytes.
fn explain(source: &Source, start: usize, error: &serde_json::Error) -> Stop {
    if error.is_eof() {
        return source.error(source.text.trim_ascii_end().len(), hints::CUT_SHORT).into();
    }
    let lines = source.text.as_bytes()[start..].split_inclusive(|&byte| byte == b'\n');
    let line_start: usize = lines.take(error.line().saturating_sub(1)).map(<[u8]>::len).sum();
    let offset = (start + line_start + error.column()).saturating_sub(1);
    let message = error.to_string();
    let reason = message.split(" at line ").next().unwrap_or(&message);
    Stop::Syntax(source.error(offset, format!("not valid JSON: {reason}")))
}

struct Walk<'t, 'b, 'o, 'v> {
    source: &'t Source<'t>,
    builder: &'b mut Builder<'t, 'o, 'v>,
    /// Just past the last scalar or bracket.
    cursor: usize,
    /// The builder's reason to stop, which cannot travel through serde_json's error type.
    stop: Option<Stop>,
}

impl Walk<'_, '_, '_, '_> {
    /// Moves to the next scalar or bracket and returns its first byte.
    fn advance(&mut self) -> Option<u8> {
        let rest = self.source.text.as_bytes().get(self.cursor..)?;
        let gap = rest.iter().position(|byte| !matches!(byte, b' ' | b'\t' | b'\n' | b'\r' | b',' | b':'))?;
        self.cursor += gap;
        Some(rest[gap])
    }

    fn check<E: de::Error>(&mut self, result: Result<(), Stop>) -> Result<(), E> {
        result.map_err(|stop| {
            self.stop = Some(stop);
            E::custom("stopped")
        })
    }
}

impl<'t> DeserializeSeed<'t> for &mut Walk<'t, '_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'t>>(self, parser: D) -> Result<(), D::Error> {
        let first = self.advance();
        let offset = self.cursor;
        if matches!(first, Some(b'{' | b'[')) {
            let opened = self.builder.open(offset, first == Some(b'{'), None);
            self.check(opened)?;
            self.cursor += 1;
            parser.deserialize_any(&mut *self)?;
            self.advance();
            self.cursor += 1;
            let closed = self.builder.close();
            return self.check(closed);
        }
        let raw = <&RawValue>::deserialize(parser)?.get();
        self.cursor += raw.len();
        let added = match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            None => self.builder.scalar(offset, Cow::Borrowed(raw), true, None),
            Some(text) if !text.contains('\\') => self.builder.scalar(offset, Cow::Borrowed(text), false, None),
            Some(_) => match serde_json::from_str(raw) {
                Ok(text) => self.builder.scalar(offset, Cow::Owned(text), false, None),
                Err(error) => Err(explain(self.source, offset, &error)),
            },
        };
        self.check(added)
    }
}

impl<'t> Visitor<'t> for &mut Walk<'t, '_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'t>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_key_seed(&mut *self)?.is_some() {
            entries.next_value_seed(&mut *self)?;
        }
        Ok(())
    }
}
