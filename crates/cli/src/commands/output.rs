//! A file that a command writes.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::Error;

/// A file that remembers its first error, so that its writer need not.
pub struct Output<'a> {
    path: &'a Path,
    file: BufWriter<File>,
    outcome: io::Result<()>,
}

impl<'a> Output<'a> {
    pub fn create<'i>(path: &'a Path, mut inputs: impl Iterator<Item = &'i PathBuf>) -> Result<Self, Error> {
        if let Ok(real) = path.canonicalize()
            && inputs.any(|input| input.canonicalize().is_ok_and(|input| input == real))
        {
            return Err(Error::Usage(format!("{} is an input, so it will not be written over", path.display())));
        }
        let file = File::create(path).map_err(|error| cannot_write(path, &error))?;
        Ok(Output { path, file: BufWriter::new(file), outcome: Ok(()) })
    }

    pub fn write(&mut self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        if self.outcome.is_ok() {
            self.outcome = write(&mut self.file);
        }
    }

    pub fn close(mut self) -> Result<(), Error> {
        self.write(Write::flush);
        self.outcome.map_err(|error| cannot_write(self.path, &error))
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::Usage(format!("cannot write {}: {error}", path.display()))
}
