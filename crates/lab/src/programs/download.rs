//! Installs one program from its project's releases, checked against the checksum published beside it.

use std::env;
use std::fmt::Display;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use flate2::read::GzDecoder;
use ring::digest::{Context, SHA256};
use ureq::tls::RootCerts;
use ureq::{Agent, Body};

use super::{Cause, HELM_RELEASES, HELM_VERSION, Installer, KUBERNETES_VERSION, OFFICIAL_ETCD_VERSION, Program, at};
use crate::credentials::{hex, tls_config};

/// The caller holds the cache's lock. The program gets its name only once it is whole.
pub(super) fn install(from: &Installer, program: Program, folder: &Path) -> Result<(), Cause> {
    let architecture = match (env::consts::OS, env::consts::ARCH) {
        ("linux", "x86_64") => "amd64",
        ("linux", "aarch64") => "arm64",
        _ => return Err(Cause::Platform),
    };
    let name = program.name();
    let partial = folder.join(format!("{name}.partial"));
    let mut file = File::create(&partial).map_err(at(&partial))?;
    let fetched = match program {
        Program::Etcd => fetch_etcd(from, architecture, &mut file, folder),
        Program::Helm => fetch_helm(from, architecture, &mut file, folder),
        _ => {
            let url = format!("{}/v{KUBERNETES_VERSION}/bin/linux/{architecture}/{name}", from.kubernetes_releases);
            fetch_checked(from, &url, &format!("{url}.sha256"), &mut file, folder)
        }
    };
    if fetched.is_err() {
        let _ = fs::remove_file(&partial);
        return fetched;
    }
    file.set_permissions(Permissions::from_mode(0o755)).and_then(|()| file.sync_all()).map_err(at(&partial))?;
    drop(file);
    fs::rename(&partial, folder.join(name)).map_err(at(&partial))
}

fn fetch_etcd(from: &Installer, architecture: &str, into: &mut File, folder: &Path) -> Result<(), Cause> {
    let release = format!("{}/v{OFFICIAL_ETCD_VERSION}", from.etcd_releases);
    let stem = format!("etcd-v{OFFICIAL_ETCD_VERSION}-linux-{architecture}");
    let url = format!("{release}/{stem}.tar.gz");
    let mut archive = tempfile::tempfile_in(folder).map_err(at(folder))?;
    fetch_checked(from, &url, &format!("{release}/SHA256SUMS"), &mut archive, folder)?;
    extract(archive, &Path::new(&stem).join("etcd"), into).map_err(failed(&url))
}

fn fetch_helm(from: &Installer, architecture: &str, into: &mut File, folder: &Path) -> Result<(), Cause> {
    let releases = env::var("CLOSERANKS_HELM_RELEASES").unwrap_or_else(|_| HELM_RELEASES.to_owned());
    let url = format!("{releases}/helm-v{HELM_VERSION}-linux-{architecture}.tar.gz");
    let mut archive = tempfile::tempfile_in(folder).map_err(at(folder))?;
    fetch_checked(from, &url, &format!("{url}.sha256sum"), &mut archive, folder)?;
    extract(archive, Path::new(&format!("linux-{architecture}/helm")), into).map_err(failed(&url))
}

fn extract(mut archive: File, member: &Path, into: &mut File) -> io::Result<()> {
    archive.rewind()?;
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        if entry.path()?.ends_with(member) {
            return io::copy(&mut entry, into).map(drop);
        }
    }
    Err(io::Error::new(ErrorKind::NotFound, format!("the archive has no {}", member.display())))
}

fn fetch_checked(from: &Installer, url: &str, sums_url: &str, into: &mut File, folder: &Path) -> Result<(), Cause> {
    from.progress(format_args!("downloading {url}"));
    let sums = get(sums_url)?.read_to_string().map_err(failed(sums_url))?;
    let name = url.rsplit('/').next().unwrap_or(url);
    let expected = published_sum(&sums, name).ok_or_else(|| failed(sums_url)(format!("no checksum for {name}")))?;

    let mut body = get(url)?.into_reader();
    let mut digest = Context::new(&SHA256);
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = body.read(&mut buffer).map_err(|error| failed(url)(format!("the download broke off: {error}")))?;
        if length == 0 {
            break;
        }
        digest.update(&buffer[..length]);
        into.write_all(&buffer[..length]).map_err(at(folder))?;
    }
    let actual = hex(digest.finish().as_ref());
    if actual == expected { Ok(()) } else { Err(Cause::Checksum { url: url.to_owned(), expected, actual }) }
}

/// Kubernetes publishes a bare checksum, and etcd and Helm the output of `sha256sum`.
fn published_sum(sums: &str, name: &str) -> Option<String> {
    sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next().filter(|sum| sum.len() == 64)?;
        let is_ours = words.next().is_none_or(|file| file.rsplit(['/', '*']).next() == Some(name));
        is_ours.then(|| sum.to_lowercase())
    })
}

fn get(url: &str) -> Result<Body, Cause> {
    let stalled = Some(Duration::from_secs(60));
    let mut config = Agent::config_builder()
        .tls_config(tls_config(RootCerts::WebPki))
        .https_only(url.starts_with("https:"))
        .timeout_connect(stalled)
        .timeout_per_read(stalled);
    if url.starts_with("http://127.0.0.1:") {
        // A proxy named in the environment cannot reach our loopback.
        config = config.proxy(None);
    }
    Ok(config.build().new_agent().get(url).call().map_err(failed(url))?.into_body())
}

fn failed<E: Display>(url: &str) -> impl FnOnce(E) -> Cause {
    move |problem| Cause::Download { url: url.to_owned(), problem: problem.to_string() }
}
