//! From a file's bytes to its text.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::read::MultiGzDecoder;

use crate::Error;

/// Bounds the memory that a small compressed file can claim.
const MOST_BYTES: u64 = 1 << 30;
const GZIP: &[u8] = b"\x1f\x8b";
const OTHER_FORMATS: [(&[u8], &str); 6] = [
    (b"PK\x03\x04", "a zip archive or an Excel workbook"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
    (b"PAR1", "a Parquet file"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (b"\xfd7zXZ", "compressed with xz"),
    (b"BZh9", "compressed with bzip2"),
];

/// The text of a file, with every line ending in `\n`.
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Source {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Source, Error> {
        if path == Path::new("-") {
            return Source::read("standard input", std::io::stdin().lock());
        }
        let name = path.display().to_string();
        match std::fs::File::open(path) {
            Ok(file) => Source::read(&name, file),
            Err(error) => Err(Error::new(&name, None, format!("cannot open it: {error}"))),
        }
    }

    pub fn read(name: &str, reader: impl Read) -> Result<Source, Error> {
        let mut bytes = all_of(name, reader, "read")?;
        if bytes.starts_with(GZIP) {
            bytes = all_of(name, MultiGzDecoder::new(bytes.as_slice()), "unpack")?;
        }
        let not_text = |what: &str| {
            Error::new(name, None, format!("it is {what}, not text")).hint("save it as CSV, plain or gzipped")
        };
        if let Some((_, what)) = OTHER_FORMATS.iter().find(|(magic, _)| bytes.starts_with(magic)) {
            return Err(not_text(what));
        }
        let mut text = decode(bytes);
        text.truncate(text.trim_end_matches(['\0', '\u{1a}']).len());
        // A stray NUL spoils one cell at most; a binary file is full of them.
        if text.bytes().take(4096).filter(|&byte| byte == 0).count() > 3 {
            return Err(not_text("binary"));
        }
        if text.trim().is_empty() {
            return Err(Error::new(name, None, "it is empty"));
        }
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        // Files that were joined carry byte-order marks in the middle.
        if text.contains('\u{feff}') {
            text = text.replace('\u{feff}', "");
        }
        Ok(Source { name: name.to_owned(), text })
    }
}

fn all_of(name: &str, reader: impl Read, verb: &str) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match reader.take(MOST_BYTES + 1).read_to_end(&mut bytes) {
        Ok(count) if count as u64 > MOST_BYTES => {
            Err(Error::new(name, None, "it holds more than 1 GiB").hint("keep only the rows and columns needed"))
        }
        Ok(_) => Ok(bytes),
        Err(error) => Err(Error::new(name, None, format!("cannot {verb} it: {error}"))),
    }
}

fn decode(bytes: Vec<u8>) -> String {
    let encoding = match bytes[..] {
        [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => Encoding::for_bom(&bytes).map(|(encoding, _)| encoding),
    };
    match encoding {
        Some(encoding) => encoding.decode(&bytes).0.into_owned(),
        // What Excel writes on Windows. A wrong guess changes names, never numbers.
        None => String::from_utf8(bytes).unwrap_or_else(|error| WINDOWS_1252.decode(error.as_bytes()).0.into_owned()),
    }
}
