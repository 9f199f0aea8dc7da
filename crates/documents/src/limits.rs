//! What is refused as too large. `docs/input.md` states the same figures.

/// The largest file.
pub const MAX_FILE_BYTES: u64 = 8 << 30;

/// The most that is read from a pipe. Lower than for a file, since an endless pipe is only found out by reading it.
pub const MAX_PIPE_BYTES: u64 = 4 << 30;

/// The most that is read from a pipe that may carry any text, which nothing but its end tells from an endless one.
pub const MAX_PLAIN_PIPE_BYTES: u64 = 1 << 30;

/// How much of a pipe is read while waiting for the first `apiVersion` or `kind`.
pub const MAX_PREAMBLE_BYTES: u64 = 64 << 20;

/// The deepest nesting of lists and mappings, counted through aliases.
// Below serde_json's own limit of 128, so that both formats give the same message.
pub const MAX_DEPTH: usize = 120;

/// The most keys and values in one object, together with those that earlier anchors keep in memory.
pub const MAX_VALUES: usize = 50_000_000;

/// The most that aliases may add to one object. A key or value counts as its text plus 8 bytes.
pub const MAX_ALIAS_BYTES_PER_OBJECT: u64 = 256 << 20;

/// The most that aliases may add to one file, counted as for [`MAX_ALIAS_BYTES_PER_OBJECT`].
pub const MAX_ALIAS_BYTES_PER_FILE: u64 = 8 << 30;

/// Charged on top of the text, so that a tower of empty lists has a size too.
pub(crate) const BYTES_PER_VALUE: u64 = 8;

pub(crate) fn in_binary_units(bytes: u64) -> String {
    if bytes >= 1 << 30 { format!("{} GiB", bytes >> 30) } else { format!("{} MiB", bytes >> 20) }
}

pub(crate) fn too_deep() -> String {
    format!("lists and mappings are nested deeper than the limit of {MAX_DEPTH} levels")
}
