//! Reading a file or a pipe into memory, without ever taking more than the limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::Error;
use crate::encoding::{check_signature, decode, mentions_kubernetes};
use crate::limits::{MAX_FILE_BYTES, MAX_PIPE_BYTES, MAX_PLAIN_PIPE_BYTES, MAX_PREAMBLE_BYTES, in_binary_units};

const SIGNATURE_BYTES: u64 = 8;

/// How a pipe is read.
pub(crate) type Pipe = fn(&str, &mut dyn Read) -> Result<Vec<u8>, Error>;

pub(crate) fn from_file(name: &str, path: &Path, pipe: Pipe) -> Result<Vec<u8>, Error> {
    let mut file = File::open(path).map_err(|error| unreadable(name, &error))?;
    let metadata = file.metadata().map_err(|error| unreadable(name, &error))?;
    if !metadata.is_file() {
        return pipe(name, &mut file);
    }
    let too_large = || over_limit(name, MAX_FILE_BYTES, "one file; split it into several");
    if metadata.len() > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let mut bytes = read_head(name, &mut file)?;
    reserve(name, &mut bytes, metadata.len())?;
    read_rest(name, &mut file, bytes, MAX_FILE_BYTES)?.ok_or_else(too_large)
}

pub(crate) fn from_stream(name: &str, stream: &mut dyn Read) -> Result<Vec<u8>, Error> {
    let mut bytes = read_head(name, stream)?;
    // A pipe has no size to check, but one that carries something else altogether shows it long before the limit.
    if fill(name, stream, &mut bytes, MAX_PREAMBLE_BYTES)? {
        if !mentions_kubernetes(&decode(bytes.clone())) {
            let limit = in_binary_units(MAX_PREAMBLE_BYTES);
            return Err(Error::in_file(
                name,
                format!("no `apiVersion` or `kind` within the limit of the first {limit}"),
            ));
        }
        return read_rest(name, stream, bytes, MAX_PIPE_BYTES)?
            .ok_or_else(|| over_limit(name, MAX_PIPE_BYTES, "a pipe; save it to a file"));
    }
    Ok(bytes)
}

pub(crate) fn from_plain_stream(name: &str, stream: &mut dyn Read) -> Result<Vec<u8>, Error> {
    let head = read_head(name, stream)?;
    read_rest(name, stream, head, MAX_PLAIN_PIPE_BYTES)?
        .ok_or_else(|| over_limit(name, MAX_PLAIN_PIPE_BYTES, "a pipe; save it to a file"))
}

fn read_head(name: &str, stream: &mut dyn Read) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    fill(name, stream, &mut bytes, SIGNATURE_BYTES)?;
    check_signature(name, &bytes)?;
    Ok(bytes)
}

/// `None` if there is more than `limit`.
fn read_rest(name: &str, stream: &mut dyn Read, mut bytes: Vec<u8>, limit: u64) -> Result<Option<Vec<u8>>, Error> {
    loop {
        let length = bytes.len() as u64;
        if length > limit {
            return Ok(None);
        }
        if bytes.len() == bytes.capacity() {
            reserve(name, &mut bytes, length.saturating_mul(2).min(limit))?;
        }
        let capacity = bytes.capacity() as u64;
        if !fill(name, stream, &mut bytes, capacity)? {
            return Ok(Some(bytes));
        }
    }
}

/// Makes room for `length` bytes in all, and one more to see whether the input ends there.
fn reserve(name: &str, bytes: &mut Vec<u8>, length: u64) -> Result<(), Error> {
    let more = usize::try_from(length + 1).unwrap_or(usize::MAX).saturating_sub(bytes.len());
    bytes.try_reserve_exact(more).map_err(|_| Error::in_file(name, "there is not enough memory to read this"))
}

/// Reads until `bytes` is `length` long. Returns false if the input ended first.
fn fill(name: &str, stream: &mut dyn Read, bytes: &mut Vec<u8>, length: u64) -> Result<bool, Error> {
    let wanted = length.saturating_sub(bytes.len() as u64);
    let read = stream.take(wanted).read_to_end(bytes).map_err(|error| unreadable(name, &error))?;
    Ok(read as u64 == wanted)
}

fn over_limit(name: &str, limit: u64, scope: &str) -> Error {
    Error::in_file(name, format!("this is larger than the limit of {} for {scope}", in_binary_units(limit)))
}

pub(crate) fn unreadable(name: &str, error: &io::Error) -> Error {
    Error::in_file(name, format!("cannot be read: {error}"))
}
