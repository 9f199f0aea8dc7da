//! Feeds the builder from granit-parser's events.

use std::num::NonZeroUsize;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarKind, ScanError};

use super::builder::Builder;
use super::{Stop, hints};
use crate::error::quoted;
use crate::limits::{MAX_DEPTH, too_deep};
use crate::near::{did_you_mean, near_match};
use crate::source::Source;

pub(super) fn parse<'t>(source: &'t Source<'t>, start: usize, builder: &mut Builder<'t, '_, '_>) -> Result<(), Stop> {
    let options = granit_parser::options! {
        emit_comments: false,
        emit_anchor_events: true,
        emit_unresolved_aliases: true,
        flow_nesting_limit: MAX_DEPTH + 1,
        block_nesting_limit: MAX_DEPTH + 1,
    };
    let offset_of = |marker: &Marker| start + marker.byte_offset().unwrap_or_default();
    let mut anchor_names = Vec::new();
    for next in Parser::new_from_str_with_options(source.text.get(start..).unwrap_or_default(), options) {
        let (event, span) = next.map_err(|error| explain(source, offset_of(error.marker()), &error))?;
        let offset = offset_of(&span.start);
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = match tag.as_ref().and_then(|tag| tag.core_suffix()) {
                    Some(suffix) => suffix != "str",
                    None => style.kind() == ScalarKind::Plain,
                };
                builder.scalar(offset, value, plain, NonZeroUsize::new(anchor_id))?;
            }
            Event::MappingStart { anchor_id, .. } => builder.open(offset, true, NonZeroUsize::new(anchor_id))?,
            Event::SequenceStart { anchor_id, .. } => builder.open(offset, false, NonZeroUsize::new(anchor_id))?,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => builder.close()?,
            Event::Alias { anchor_id, .. } => builder.alias(offset, NonZeroUsize::new(anchor_id))?,
            Event::Anchor { name, .. } => anchor_names.push(name),
            Event::UnresolvedAlias { name, .. } => {
                let hint = did_you_mean(near_match(&name, anchor_names.iter().map(|name| &**name)));
                let message = format!("no anchor {} is defined earlier in this document{hint}", quoted(&name));
                return Err(Stop::Syntax(source.error(offset, message)));
            }
            Event::DocumentStart { .. } => {
                anchor_names.clear();
                // From the start of the line, since the first key's indentation counts.
                builder.start_document(source.line_at(offset).0);
            }
            Event::DocumentEnd { .. } if !builder.wants_more_documents() => break,
            _ => {}
        }
    }
    Ok(())
}

fn explain(source: &Source, offset: usize, error: &ScanError) -> Stop {
    let message = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return source.error(offset, too_deep()).into(),
        // These are reported at the start of the value that the line with the tab seems to continue.
        ErrorKind::TabInPlainScalar | ErrorKind::TabInIndentation => {
            let tab = memchr::memchr(b'\t', source.text.as_bytes().get(offset..).unwrap_or_default());
            return Stop::Syntax(source.error(offset + tab.unwrap_or_default(), hints::TAB));
        }
        ErrorKind::UnclosedQuotedScalar => "this quote is never closed; is the file cut short?".to_owned(),
        ErrorKind::UnclosedFlowCollection { open } => format!("this `{open}` is never closed; is the file cut short?"),
        ErrorKind::UnexpectedEof
        | ErrorKind::UnexpectedEofBlockMapping
        | ErrorKind::UnexpectedEofBlockSequence
        | ErrorKind::UnexpectedEofFlowMapping
        | ErrorKind::UnexpectedEofFlowSequence
        | ErrorKind::UnexpectedEofImplicitFlowMapping => hints::CUT_SHORT.to_owned(),
        ErrorKind::SimpleKeyExpected if hints::is_on_last_line(source, offset) => {
            "expected `key: value` on the last line; is the file cut short?".to_owned()
        }
        ErrorKind::SimpleKeyExpected => "expected `key: value`; is the `:` or the space after it missing?".to_owned(),
        ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
            "a `:` is not allowed here; check this line's indentation and the `: ` on the line above, \
             and quote a value that contains `: `"
                .to_owned()
        }
        ErrorKind::ExpectedBlockMappingKey | ErrorKind::ExpectedBlockSequenceEntry => {
            "this does not line up with the keys or list items above it; check the indentation".to_owned()
        }
        _ => format!("not valid YAML: {}", error.info()),
    };
    Stop::Syntax(hints::syntax_error(source, offset, &message))
}
