//! Positions, errors and warnings, and keeping their text safe for a terminal.

use std::fmt;
use std::sync::Arc;

/// A place in an input file. Lines and columns count from 1, columns in characters; line 0 is the file as a whole.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
}

impl Location {
    pub fn whole_file(file: impl Into<Arc<str>>) -> Self {
        Self { file: file.into(), line: 0, column: 0 }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.file))?;
        if self.line == 0 { Ok(()) } else { write!(f, ":{}:{}", self.line, self.column) }
    }
}

/// Input that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    location: Location,
    message: String,
}

impl Error {
    /// Line feeds in `message` are kept, for a hint on a line of its own. Other control characters are escaped.
    pub fn at(location: Location, message: impl Into<String>) -> Self {
        Self { location, message: printable_lines(&message.into()) }
    }

    pub(crate) fn in_file(file: &str, message: impl Into<String>) -> Self {
        Self::at(Location::whole_file(file), message)
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, self.message)
    }
}

impl std::error::Error for Error {}

/// Input that was read, but probably not as its author meant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    pub location: Location,
    pub message: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, printable_lines(&self.message))
    }
}

/// Escapes what a terminal would act on instead of showing: control characters and text-direction overrides.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// At most `length` characters of `text`, made printable.
pub(crate) fn shortened(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}...", printable(&text[..end])),
        None => printable(text),
    }
}

/// A piece of the input, as it appears in a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("`{}`", shortened(text, 80))
}
