//! From bytes as editors and shells save them to UTF-8, with every line and column still in its place.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use memchr::memmem;

use crate::Error;
use crate::source::Source;

const BOM: &str = "\u{feff}";

/// Refuses an archive from its first bytes, so that it need not be read to the end.
pub(crate) fn check_signature(name: &str, head: &[u8]) -> Result<(), Error> {
    let message = match head {
        [0x1f, 0x8b, ..] => "this file is compressed with gzip; unpack it, or pipe it in with `gzip -dc`",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "this file is compressed with zstd; unpack it, or pipe it in with `zstd -dc`",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "this file is compressed with xz; unpack it, or pipe it in with `xz -dc`",
        [b'P', b'K', 3, 4, ..] => "this is a zip archive; unpack it first",
        [b'k', b'8', b's', 0, ..] => "this is Kubernetes' protobuf encoding; save `kubectl get ... -o yaml` instead",
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => "this file is UTF-32; save it as UTF-8",
        [0, 0, ..] => "this is a binary file, not text",
        _ => return Ok(()),
    };
    Err(Error::in_file(name, message))
}

/// UTF-8 is taken over without a copy. Bytes that are not UTF-8 are read as Windows-1252: they come from a name or
/// a dash in a comment, and what Kubernetes matches on (names, labels, quantities) is ASCII in either.
pub(crate) fn decode(bytes: Vec<u8>) -> String {
    if let Some(encoding) = utf16(&bytes) {
        return encoding.decode_without_bom_handling(&bytes).0.into_owned();
    }
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let mut text = String::with_capacity(error.as_bytes().len());
        for chunk in error.as_bytes().utf8_chunks() {
            text.push_str(chunk.valid());
            // The five bytes that Windows-1252 leaves undefined come out as controls, which YAML forbids.
            let (legacy, _) = WINDOWS_1252.decode_without_bom_handling(chunk.invalid());
            text.extend(legacy.chars().map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }));
        }
        text
    })
}

/// Without a byte-order mark, UTF-16 shows in the zero half of its first two characters, which are ASCII.
fn utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Drops padding at the end and the byte-order mark of each file that was joined into this text.
pub(crate) fn clean<'t>(name: &str, text: &'t str) -> Result<Cow<'t, str>, Error> {
    let text = text.trim_start_matches(BOM);
    let content = text.trim_end_matches(['\0', '\u{1a}', '\r', '\n']).len();
    let text = text[content..].find(['\0', '\u{1a}']).map_or(text, |padding| &text[..content + padding]);
    if let Some(at) = memchr::memchr(0, text.as_bytes()) {
        let message = "found a NUL byte: this is a binary file, or files in different encodings joined together";
        return Err(Source::new(name, text).error(at, message));
    }

    let mut joined = String::new();
    let mut copied = 0;
    for at in memmem::find_iter(text.as_bytes(), BOM) {
        // A file may end without a line break only if it is JSON. Anywhere else the mark is part of a value.
        if text[..at].ends_with(['\n', '\r', '}', ']']) {
            joined.push_str(&text[copied..at]);
            copied = at + BOM.len();
        }
    }
    Ok(if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(joined + &text[copied..]) })
}

/// Whether `apiVersion` or `kind` occurs anywhere, in any case.
pub(crate) fn mentions_kubernetes(text: &str) -> bool {
    let bytes = text.as_bytes();
    [&b"kind"[..], b"apiversion"].iter().any(|word| {
        memchr::memchr2_iter(word[0], word[0].to_ascii_uppercase(), bytes)
            .any(|at| bytes.get(at..at + word.len()).is_some_and(|found| found.eq_ignore_ascii_case(word)))
    })
}
