//! What is wrong with a file, where, and what to try.

use std::fmt;

/// A longer cell is cut when a message quotes it.
const LONGEST_QUOTE: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub file: String,
    /// From 1.
    pub line: Option<u64>,
    pub cause: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(file: &str, line: Option<u64>, cause: impl Into<String>) -> Error {
        Error { file: file.to_owned(), line, cause: cause.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Error {
        Error { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.cause)?,
            None => write!(f, "{}: {}", self.file, self.cause)?,
        }
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {}

/// Why a cell gave no value.
#[derive(Debug)]
pub(crate) enum Flaw {
    /// It has no reading, which costs its row only.
    Unreadable(Error),
    /// It has two, so every row of the column is in doubt.
    Ambiguous(Error),
}

impl From<Flaw> for Error {
    fn from(flaw: Flaw) -> Error {
        let (Flaw::Unreadable(error) | Flaw::Ambiguous(error)) = flaw;
        error
    }
}

/// A user's text in backticks, short, and on one line.
pub(crate) fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(LONGEST_QUOTE).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(LONGEST_QUOTE).is_some() { "…" } else { "" })
}
