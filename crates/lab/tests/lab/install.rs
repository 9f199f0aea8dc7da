//! The installer, against a release server and a conda that these tests make up.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use closeranks_lab::programs::{Cause, Installer, Program};
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;

use crate::write_script;

const KUBECTL: &[u8] = b"the program kubectl";

struct World {
    dir: TempDir,
    installer: Installer,
    /// Whole HTTP replies by path.
    replies: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl World {
    /// An empty cache, no conda, and a server that has kubectl.
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let dir = tempfile::tempdir().unwrap();
        let installer = Installer {
            search: Vec::new(),
            cache: Some(dir.path().join("cache")),
            conda: None,
            kubernetes_releases: format!("{url}/kubernetes"),
            etcd_releases: format!("{url}/etcd"),
            quiet: true,
        };
        let world = Self { dir, installer, replies: Arc::default(), requests: Arc::default() };
        let (replies, requests) = (world.replies.clone(), world.requests.clone());
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map(Result::unwrap);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                requests.lock().unwrap().push(path.to_owned());
                let found = replies.lock().unwrap().get(path).cloned();
                client.write_all(&found.unwrap_or_else(|| reply("404 Not Found", "", b""))).unwrap();
            }
        });
        world.publish(&kubectl_path(), KUBECTL);
        world.publish(&format!("{}.sha256", kubectl_path()), sha256(KUBECTL).as_bytes());
        world
    }

    fn publish(&self, path: &str, body: &[u8]) {
        self.answer(path, reply("200 OK", "", body));
    }

    fn answer(&self, path: &str, reply: Vec<u8>) {
        self.replies.lock().unwrap().insert(path.to_owned(), reply);
    }

    /// A conda that notes its arguments and fills the prefix, but fails at the end while the file `broken` exists.
    fn add_conda(&mut self) {
        let conda = self.dir.path().join("conda");
        let body = r#"
            here=$(dirname "$0")
            echo "$@" >> "$here/calls"
            while [ "$1" != --prefix ]; do shift; done
            mkdir "$2" "$2/bin" || exit 1
            for name in etcd kube-apiserver kube-controller-manager kube-scheduler kubectl; do
                cp "$0" "$2/bin/$name"
            done
            [ ! -e "$here/broken" ]"#;
        write_script(&conda, body);
        self.installer.conda = Some(conda);
    }

    fn conda_calls(&self) -> Vec<String> {
        fs::read_to_string(self.dir.path().join("calls")).unwrap().lines().map(str::to_owned).collect()
    }

    fn cached(&self, path: &str) -> PathBuf {
        self.dir.path().join("cache").join(path)
    }
}

fn reply(status: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

fn sha256(bytes: &[u8]) -> String {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn architecture() -> &'static str {
    if env::consts::ARCH == "aarch64" { "arm64" } else { "amd64" }
}

fn kubectl_path() -> String {
    format!("/kubernetes/v1.34.3/bin/linux/{}/kubectl", architecture())
}

#[test]
fn each_program_comes_from_the_first_folder_that_has_it() {
    let mut world = World::new();
    let (assets, path) = (world.dir.path().join("assets"), world.dir.path().join("path"));
    for program in [assets.join("etcd"), path.join("etcd"), path.join("kubectl")] {
        write_script(&program, "");
    }
    fs::write(assets.join("kubectl"), "not executable").unwrap();
    world.installer.search = vec![assets.clone(), path.clone()];

    assert_eq!(world.installer.locate(Program::Etcd).unwrap(), assets.join("etcd"));
    assert_eq!(world.installer.locate(Program::Kubectl).unwrap(), path.join("kubectl"));
    assert!(!world.cached("").exists());
}

#[test]
fn concurrent_callers_share_one_download() {
    let world = World::new();
    let installed = world.cached("official-1.34.3-3.6.5/kubectl");
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(world.installer.locate(Program::Kubectl).unwrap(), installed));
        }
    });

    assert_eq!(fs::read(&installed).unwrap(), KUBECTL);
    assert_eq!(fs::metadata(&installed).unwrap().permissions().mode() & 0o777, 0o755);
    assert_eq!(*world.requests.lock().unwrap(), [format!("{}.sha256", kubectl_path()), kubectl_path()]);
}

#[test]
fn etcd_is_taken_out_of_its_archive_behind_a_redirect() {
    let world = World::new();
    let stem = format!("etcd-v3.6.5-linux-{}", architecture());
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for name in ["etcdctl", "etcd", "etcdutl"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        archive.append_data(&mut header, format!("{stem}/{name}"), name.as_bytes()).unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let sums = format!("{}  etcd-v3.6.5-darwin-amd64.zip\n{}  {stem}.tar.gz\n", sha256(b"other"), sha256(&archive));
    world.publish("/etcd/v3.6.5/SHA256SUMS", sums.as_bytes());
    world.answer(&format!("/etcd/v3.6.5/{stem}.tar.gz"), reply("302 Found", "Location: /storage\r\n", b""));
    world.publish("/storage", &archive);

    assert_eq!(fs::read(world.installer.locate(Program::Etcd).unwrap()).unwrap(), b"etcd");
}

#[test]
fn a_bad_download_is_named_and_leaves_nothing_behind() {
    let world = World::new();
    let mut truncated = reply("200 OK", "", KUBECTL);
    truncated.truncate(truncated.len() - 5);
    let wrong_sum = format!("has the SHA-256 {}, but the published one is {}", sha256(b"other"), sha256(KUBECTL));

    for (answer, complaint) in [
        (reply("200 OK", "", b"other"), wrong_sum.as_str()),
        (reply("404 Not Found", "", b""), "http status: 404"),
        (truncated, "the download broke off"),
    ] {
        world.answer(&kubectl_path(), answer);
        let message = world.installer.locate(Program::Kubectl).unwrap_err().to_string();
        for part in ["cannot install kubectl", &kubectl_path(), complaint, "set KUBEBUILDER_ASSETS"] {
            assert!(message.contains(part), "{part:?} is not in: {message}");
        }
        assert_eq!(fs::read_dir(world.cached("official-1.34.3-3.6.5")).unwrap().count(), 0);
    }

    world.publish(&kubectl_path(), KUBECTL);
    assert_eq!(fs::read(world.installer.locate(Program::Kubectl).unwrap()).unwrap(), KUBECTL);
}

#[test]
fn conda_is_asked_once_for_pinned_versions() {
    let mut world = World::new();
    world.add_conda();
    let prefix = world.cached("conda-1.34.3-3.4.16");

    assert_eq!(world.installer.locate(Program::Etcd).unwrap(), prefix.join("bin/etcd"));
    assert_eq!(world.installer.install(&Program::ALL).unwrap(), prefix.join("bin"));
    let call = format!(
        "create --yes --quiet -c conda-forge --override-channels --prefix {} \
         kubernetes-server==1.34.3 kubernetes-client==1.34.3 etcd==3.4.16",
        prefix.display()
    );
    assert_eq!(world.conda_calls(), [call]);
    assert!(world.requests.lock().unwrap().is_empty());
}

#[test]
fn an_unfinished_conda_prefix_is_never_used() {
    let mut world = World::new();
    world.add_conda();
    let broken = world.dir.path().join("broken");
    fs::write(&broken, "").unwrap();

    assert_eq!(world.installer.locate(Program::Kubectl).unwrap(), world.cached("official-1.34.3-3.6.5/kubectl"));
    assert!(matches!(world.installer.locate(Program::Etcd).unwrap_err().cause, Cause::Download { .. }));

    fs::remove_file(broken).unwrap();
    assert_eq!(world.installer.locate(Program::Etcd).unwrap(), world.cached("conda-1.34.3-3.4.16/bin/etcd"));
    assert_eq!(world.conda_calls().len(), 3);
}
