//! The ways in: a string, a stream, a file or a folder.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::bytes::{self, unreadable};
use crate::near::{did_you_mean, near_match};
use crate::objects::{Objects, Visit};
use crate::source::Source;
use crate::{Document, Error, Location, Warning, encoding, syntax};

/// Calls `visit` for each object in a file, a folder, or standard input if `path` is `-`.
///
/// Objects are visited as they are read, so some may have been visited by the time an error is returned.
pub fn read_path(path: &Path, visit: &mut dyn FnMut(Document) -> Result<(), Error>) -> Result<(), Error> {
    read_path_with(path, visit, &mut |_| {})
}

/// Like [`read_path`], and tells `skipped` about each file in a folder that is plainly not a manifest.
pub fn read_path_with(
    path: &Path,
    visit: &mut dyn FnMut(Document) -> Result<(), Error>,
    skipped: &mut dyn FnMut(Warning),
) -> Result<(), Error> {
    if path == Path::new("-") {
        return read_stream("<stdin>", &mut io::stdin().lock(), visit);
    }
    let name = path.to_string_lossy();
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => read_folder(path, visit, skipped),
        Ok(_) => read_str(&name, &encoding::decode(bytes::from_file(&name, path, bytes::from_stream)?), visit),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(missing(path)),
        Err(error) => Err(unreadable(&name, &error)),
    }
}

/// Reads `stream` to its end, in any encoding that a file may have, and calls `visit` for each object.
pub fn read_stream(
    name: &str,
    stream: &mut dyn Read,
    visit: &mut dyn FnMut(Document) -> Result<(), Error>,
) -> Result<(), Error> {
    read_str(name, &encoding::decode(bytes::from_stream(name, stream)?), visit)
}

/// Calls `visit` for each object in `text`. Positions give `name` as their file.
pub fn read_str(name: &str, text: &str, visit: &mut dyn FnMut(Document) -> Result<(), Error>) -> Result<(), Error> {
    match read_text(name, text, visit)? {
        Contents::Objects(_) => Ok(()),
        Contents::Foreign(error) => Err(error),
    }
}

/// The name and the text of a file of any sort, or of standard input if `path` is `-`.
pub fn read_whole(path: &Path) -> Result<(String, String), Error> {
    let name = if path == Path::new("-") { "<stdin>".into() } else { path.to_string_lossy().into_owned() };
    let bytes = match fs::metadata(path) {
        _ if path == Path::new("-") => bytes::from_plain_stream(&name, &mut io::stdin().lock())?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(missing(path)),
        _ => bytes::from_file(&name, path, bytes::from_plain_stream)?,
    };
    let text = encoding::decode(bytes);
    let cleaned = encoding::clean(&name, &text)?;
    let text = if cleaned.len() == text.len() { text } else { cleaned.into_owned() };
    Ok((name, text))
}

/// Calls `visit` for each YAML or JSON document in `text`, or each item of one that is a list. None has a kind.
pub fn read_plain(name: &str, text: &str, visit: &mut dyn FnMut(Document) -> Result<(), Error>) -> Result<(), Error> {
    let source = Source::new(name, text);
    let mut objects = Objects::new(&source, visit);
    objects.are_plain = true;
    syntax::read(&source, &mut objects)
}

/// The files in a folder and those below it that are not hidden. Anything but a folder is itself.
pub fn visible_files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    match path.is_dir().then(|| files_under(path, |_| true)).transpose()? {
        Some(files) if files.is_empty() => Err(Error::in_file(&path.to_string_lossy(), "this folder has no files")),
        files => Ok(files.unwrap_or_else(|| vec![path.to_owned()])),
    }
}

enum Contents {
    Objects(u64),
    /// Not a manifest, with what to say if it had to be one.
    Foreign(Error),
}

fn read_text(name: &str, text: &str, visit: Visit) -> Result<Contents, Error> {
    let text = encoding::clean(name, text)?;
    let source = Source::new(name, &text);
    let mut objects = Objects::new(&source, visit);
    match syntax::read(&source, &mut objects) {
        Ok(()) => Ok(objects.stray.map_or(Contents::Objects(objects.delivered), Contents::Foreign)),
        // Other tools' files need not even parse: tsconfig.json has comments, and Helm values may hold templates.
        Err(error) if objects.delivered == 0 && !encoding::mentions_kubernetes(&text) => Ok(Contents::Foreign(error)),
        Err(error) => Err(error),
    }
}

fn read_folder(folder: &Path, visit: Visit, skipped: &mut dyn FnMut(Warning)) -> Result<(), Error> {
    let mut objects = 0;
    for path in files_under(folder, has_manifest_extension)? {
        let name = path.to_string_lossy();
        let mut skip = |reason: &str| {
            skipped(Warning { location: Location::whole_file(&*name), message: format!("skipped: {reason}") });
        };
        // It has an `apiVersion` of its own, and would pass for an object whose `kind` was forgotten.
        if path.file_name() == Some(OsStr::new("Chart.yaml")) {
            skip("this describes a Helm chart, not a Kubernetes object");
            continue;
        }
        match read_text(&name, &encoding::decode(bytes::from_file(&name, &path, bytes::from_stream)?), visit)? {
            Contents::Objects(count) => objects += count,
            Contents::Foreign(error) => skip(error.message()),
        }
    }
    if objects == 0 {
        let message = "this folder has no Kubernetes objects in .yaml, .yml or .json files";
        return Err(Error::in_file(&folder.to_string_lossy(), message));
    }
    Ok(())
}

/// Depth first and in name order. What several links lead to is taken once, which also ends link loops.
fn files_under(folder: &Path, is_wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>, Error> {
    let (mut files, mut seen, mut waiting) = (Vec::new(), HashSet::new(), vec![folder.to_owned()]);
    while let Some(path) = waiting.pop() {
        let failed = |error| unreadable(&path.to_string_lossy(), &error);
        let is_folder = path.is_dir();
        if !(is_folder || is_wanted(&path)) || !seen.insert(path.canonicalize().map_err(failed)?) {
            continue;
        }
        if is_folder {
            let mut inside = visible_entries(&path).map_err(failed)?;
            inside.sort();
            waiting.extend(inside.into_iter().rev());
        } else if path.is_file() {
            files.push(path);
        }
    }
    Ok(files)
}

fn visible_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

fn has_manifest_extension(path: &Path) -> bool {
    path.extension().is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// Looks for a near match to the first part of the path that does not exist, which may be a folder.
fn missing(path: &Path) -> Error {
    let is_absent = |part: &&Path| !part.as_os_str().is_empty() && !part.exists();
    let absent = path.ancestors().take_while(is_absent).last().unwrap_or(path);
    let parent = absent.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let wanted = absent.file_name().unwrap_or_default().to_string_lossy();
    let mut siblings = visible_entries(parent).unwrap_or_default();
    siblings.sort();
    let names = || siblings.iter().filter_map(|sibling| sibling.file_name()?.to_str()).filter(|name| *name != wanted);

    // A forgotten or different extension is more edits away than a slip, but just as likely.
    let same_stem = names().find(|name| Path::new(name).file_stem() == absent.file_stem());
    let near = same_stem.or_else(|| near_match(&wanted, names()));
    Error::in_file(&path.to_string_lossy(), format!("no such file or folder{}", did_you_mean(near)))
}
