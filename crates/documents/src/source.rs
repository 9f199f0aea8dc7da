//! The text of one file, and the way from a byte offset to a line and column.

use std::cell::OnceCell;
use std::sync::Arc;

use crate::{Error, Location};

/// Bytes between remembered positions. An index of line starts would not do: minified JSON is one long line.
const STRIDE: usize = 512;

pub(crate) struct Source<'t> {
    pub name: Arc<str>,
    pub text: &'t str,
    checkpoints: OnceCell<Vec<(u32, u32)>>,
}

impl<'t> Source<'t> {
    pub fn new(name: &str, text: &'t str) -> Self {
        Self { name: name.into(), text, checkpoints: OnceCell::new() }
    }

    pub fn location(&self, offset: usize) -> Location {
        let offset = offset.min(self.text.len());
        let checkpoints = self.checkpoints.get_or_init(|| {
            let mut all = vec![(1, 1)];
            for block in 0..self.text.len() / STRIDE {
                all.push(self.advance(all[block], block * STRIDE, (block + 1) * STRIDE));
            }
            all
        });
        let block = offset / STRIDE;
        let (line, column) = self.advance(checkpoints[block], block * STRIDE, offset);
        Location { file: self.name.clone(), line, column }
    }

    pub fn error(&self, offset: usize, message: impl Into<String>) -> Error {
        Error::at(self.location(offset), message)
    }

    /// The offset at which the line around `offset` starts, and that line without its ending.
    pub fn line_at(&self, offset: usize) -> (usize, &'t str) {
        let bytes = self.text.as_bytes();
        let offset = offset.min(bytes.len());
        let start = memchr::memrchr2(b'\n', b'\r', &bytes[..offset]).map_or(0, |at| at + 1);
        let end = memchr::memchr2(b'\n', b'\r', &bytes[offset..]).map_or(bytes.len(), |at| offset + at);
        (start, &self.text[start..end])
    }

    /// The line and column at `to`, given those at `from`, which is at most a stride earlier.
    fn advance(&self, (mut line, mut column): (u32, u32), from: usize, to: usize) -> (u32, u32) {
        let bytes = self.text.as_bytes();
        let mut line_start = from;
        for at in memchr::memchr2_iter(b'\n', b'\r', &bytes[from..to]).map(|at| from + at) {
            if !bytes[at..].starts_with(b"\r\n") {
                (line, column, line_start) = (line.saturating_add(1), 1, at + 1);
            }
        }
        let characters = bytes[line_start..to].iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
        (line, column.saturating_add(characters as u32))
    }
}
