//! From text to cells.

/// Tried in this order. A space stands for any run of blanks.
pub const SEPARATORS: [char; 5] = [',', ';', '\t', '|', ' '];

/// The cells of many rows in one buffer, since a `String` for each would cost more than the parsing.
#[derive(Default)]
pub struct Cells {
    text: String,
    ends: Vec<usize>,
}

impl Cells {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, at: usize) -> &str {
        &self.text[at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]]
    }

    pub fn truncate(&mut self, len: usize) {
        self.ends.truncate(len);
        self.text.truncate(self.ends.last().copied().unwrap_or(0));
    }

    fn push(&mut self, cell: &str) {
        self.text.push_str(cell.trim());
        self.ends.push(self.text.len());
    }

    /// Adds the cells of the first row of `text`, and returns the text after it.
    pub fn push_row<'a>(&mut self, mut text: &'a str, separator: char) -> &'a str {
        let ends_cell = |byte: u8| byte == separator as u8 || byte == b'\n' || (separator == ' ' && byte == b'\t');
        loop {
            if separator == ' ' {
                text = text.trim_start_matches([' ', '\t']);
            }
            let rest = match quoted_cell(text, separator) {
                Some((cell, rest)) => {
                    self.push(&cell.replace("\"\"", "\""));
                    rest
                }
                None => {
                    let (cell, rest) = text.split_at(text.bytes().position(ends_cell).unwrap_or(text.len()));
                    self.push(cell);
                    rest
                }
            };
            match rest.as_bytes().first() {
                None => return rest,
                Some(b'\n') => return &rest[1..],
                Some(_) => text = &rest[1..],
            }
        }
    }
}

/// The inside of a cell in quotes, and the text from its separator on. A quote that does not close where a cell ends is
/// ordinary text.
fn quoted_cell(text: &str, separator: char) -> Option<(&str, &str)> {
    // `="007"` is how a spreadsheet is told to keep zeros.
    let inside = text.trim_start_matches([' ', '=']).strip_prefix('"')?;
    let mut end = inside.find('"')?;
    while inside[end + 1..].starts_with('"') {
        end += 2 + inside[end + 2..].find('"')?;
    }
    let (cell, rest) = (&inside[..end], &inside[end + 1..]);
    let rest = if separator == ' ' { rest } else { rest.trim_start_matches(' ') };
    // sacct quotes nothing, so quotes in two jobs' names must not swallow the rows between them.
    let joins_rows = separator == '|' && cell.contains('\n') && cell.contains('|');
    (!joins_rows && (rest.is_empty() || rest.starts_with([separator, '\n']))).then_some((cell, rest))
}
