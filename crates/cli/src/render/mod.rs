//! Text for a terminal. Colours are always written; the output stream strips them where they are not wanted.

pub mod fabric;
pub mod host;
pub mod plan;
pub mod status;
mod table;
pub mod why;
pub mod words;

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};

pub use table::{Table, columns, plain};

pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// Longer than any namespace and name that Kubernetes allows.
const LONGEST_WORD: usize = 400;
const LONGEST_TEXT: usize = 4000;
const LINES_SHOWN: usize = 20;
/// More warnings or notes than this are counted, not listed.
const MESSAGES_SHOWN: usize = 20;

/// Writes "warning: …" or "error: …" to standard error. Nothing can be done if that fails.
pub fn complain(style: Style, word: &str, message: &dyn Display) {
    let lines: Vec<_> = message.to_string().lines().take(LINES_SHOWN).map(printable).collect();
    let _ = writeln!(anstream::stderr(), "{style}{word}:{style:#} {}", lines.join("\n"));
}

pub fn warn(warnings: &[String]) {
    complain_of_first(WARNING, "warning", warnings);
}

pub fn tell(notes: &[String]) {
    complain_of_first(BOLD, "note", notes);
}

fn complain_of_first(style: Style, word: &str, messages: &[String]) {
    messages.iter().take(MESSAGES_SHOWN).for_each(|message| complain(style, word, message));
    if messages.len() > MESSAGES_SHOWN {
        complain(style, word, &format!("and {} more", messages.len() - MESSAGES_SHOWN));
    }
}

/// Users' text, with the control characters that could drive a terminal escaped, and cut if it would flood one.
pub fn printable(text: &str) -> String {
    let words: Vec<_> = text.split(' ').map(|word| cut(word, LONGEST_WORD)).collect();
    closeranks_documents::printable(&cut(&words.join(" "), LONGEST_TEXT))
}

/// The start and the end are kept, since a path ends with its file and line.
fn cut(text: &str, length: usize) -> Cow<'_, str> {
    match (text.char_indices().nth(length / 2), text.char_indices().nth_back(length / 2)) {
        (Some((head, _)), Some((tail, _))) if head < tail => format!("{}…{}", &text[..head], &text[tail..]).into(),
        _ => text.into(),
    }
}

fn width() -> usize {
    terminal_size::terminal_size_of(std::io::stdout()).map_or(110, |(width, _)| usize::from(width.0).clamp(60, 160))
}
