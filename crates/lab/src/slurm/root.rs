//! A folder with Debian's own Slurm in it, made once and kept in the cache. The host's packages stay as they are.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Error, cannot};
use crate::programs::Installer;

const PACKAGES: &str = "slurmctld slurmd slurm-client munge iproute2";
/// Written last, so that an install that was cut off is made again.
const DONE: &str = "closeranks-installed";

/// Why this machine cannot have one.
pub fn obstacle() -> Option<&'static str> {
    let unshares = || Command::new("unshare").args(["--net", "--mount", "--pid", "--fork", "true"]).status();
    match () {
        () if !rustix::process::geteuid().is_root() => Some("they need root"),
        () if !Path::new("/etc/debian_version").exists() => Some("they need Debian"),
        () if !unshares().is_ok_and(|status| status.success()) => Some("they need to make namespaces with unshare"),
        () => None,
    }
}

/// `suite` is a release of Debian: bookworm has Slurm 22.05, and trixie 24.11.
pub fn install(suite: &str) -> Result<PathBuf, Error> {
    let installer = Installer::from_env();
    let cache = installer.cache.as_deref().ok_or("set CLOSERANKS_CACHE").map_err(cannot("find a cache"))?;
    let root = std::path::absolute(cache.join(format!("slurm-{suite}"))).map_err(cannot("find the cache"))?;
    let is_done = || root.join(DONE).exists();
    let _lock = (!is_done()).then(|| installer.lock_cache(cache)).transpose().map_err(cannot("lock the cache"))?;
    if is_done() {
        return Ok(root);
    }
    installer.progress(format_args!("installing Slurm from Debian {suite} into {}", root.display()));
    if root.exists() {
        fs::remove_dir_all(&root).map_err(cannot(format!("clear {}", root.display())))?;
    }
    // Its mounts are private, so none outlives it inside the folder.
    let private = || {
        let mut command = Command::new("unshare");
        command.arg("--mount").env("DEBIAN_FRONTEND", "noninteractive");
        command
    };
    let tools = tempfile::tempdir().map_err(cannot("make a folder"))?;
    unpack_debootstrap(tools.path())?;
    let mut debootstrap = private();
    debootstrap.arg(tools.path().join("usr/sbin/debootstrap")).args(["--variant=minbase", suite]).arg(&root);
    debootstrap.env("DEBOOTSTRAP_DIR", tools.path().join("usr/share/debootstrap"));
    run("run debootstrap", debootstrap.args(std::env::var_os("CLOSERANKS_DEBIAN_MIRROR")))?;

    let write = |path: &str, text: &str| fs::write(root.join(path), text).map_err(cannot(format!("write {path}")));
    write("etc/hosts", "127.0.0.1 localhost\n")?;
    // With this, installing a package starts no daemon.
    write("usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n")?;
    fs::set_permissions(root.join("usr/sbin/policy-rc.d"), fs::Permissions::from_mode(0o755))
        .map_err(cannot("make a script executable"))?;
    let script =
        format!(r#"mount -t proc proc "$0/proc" && chroot "$0" apt-get install -y --no-install-recommends {PACKAGES}"#);
    run("install Slurm", private().args(["sh", "-c", &script]).arg(&root))?;
    write(DONE, "")?;
    Ok(root)
}

fn unpack_debootstrap(folder: &Path) -> Result<(), Error> {
    let script = r#"mkdir -p lists/partial cache; own="-o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD/cache"
        apt-get $own update; apt-get $own download debootstrap && dpkg -x debootstrap_*.deb ."#;
    run("fetch debootstrap", Command::new("sh").args(["-c", script]).current_dir(folder))
}

fn run(action: &str, command: &mut Command) -> Result<(), Error> {
    let ran = command.output().map_err(cannot(action))?;
    let text = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    let tail = Vec::from_iter(Vec::from_iter(text.lines().rev().take(10)).into_iter().rev()).join("\n");
    ran.status.success().then_some(()).ok_or(tail).map_err(cannot(action))
}
