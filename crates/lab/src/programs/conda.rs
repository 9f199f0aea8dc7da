//! Installs programs from conda-forge, into one prefix.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Bundle, Cause, Installer, Program, at, is_executable};
use crate::process::spawn;

/// A prefix cannot be built elsewhere and renamed into place, so this file, written last, says that it is whole.
const MARKER: &str = "closeranks-complete";

pub(super) fn installed(bundle: &Bundle, prefix: &Path) -> Option<PathBuf> {
    (prefix.join(MARKER).exists() && missing(bundle, prefix).is_none()).then(|| prefix.join("bin"))
}

pub(super) fn install(installer: &Installer, conda: &Path, bundle: &Bundle, prefix: &Path) -> Result<PathBuf, Cause> {
    if prefix.exists() {
        fs::remove_dir_all(prefix).map_err(at(prefix))?;
    }
    installer.progress(format_args!(
        "installing {} from conda-forge into {}",
        bundle.packages.join(", "),
        prefix.display()
    ));
    let mut command = Command::new(conda);
    command
        .args(["create", "--yes", "--quiet", "-c", "conda-forge", "--override-channels", "--prefix"])
        .arg(prefix)
        .args(&bundle.packages)
        .stdin(Stdio::null())
        // Our own stdout is for data.
        .stdout(io::stderr());
    let status = spawn(&mut command).and_then(|mut child| child.wait()).map_err(at(conda))?;
    if !status.success() {
        return Err(Cause::Conda(format!("{} failed ({status})", conda.display())));
    }
    if let Some(program) = missing(bundle, prefix) {
        return Err(Cause::Conda(format!("{} did not install {}", conda.display(), program.name())));
    }
    fs::write(prefix.join(MARKER), "").map_err(at(prefix))?;
    Ok(prefix.join("bin"))
}

fn missing(bundle: &Bundle, prefix: &Path) -> Option<Program> {
    bundle.programs.iter().copied().find(|program| !is_executable(&prefix.join("bin").join(program.name())))
}
