//! Finds the Kubernetes programs, or installs pinned versions of them into a cache.

mod conda;
mod download;

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fmt};

pub const KUBERNETES_VERSION: &str = "1.34.3";
/// The newest etcd that conda-forge has.
pub const CONDA_ETCD_VERSION: &str = "3.4.16";
/// From the series that this Kubernetes release ships with.
pub const OFFICIAL_ETCD_VERSION: &str = "3.6.5";
pub const HELM_VERSION: &str = "4.2.0";

const KUBERNETES_RELEASES: &str = "https://dl.k8s.io/release";
const ETCD_RELEASES: &str = "https://github.com/etcd-io/etcd/releases/download";
const HELM_RELEASES: &str = "https://get.helm.sh";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Etcd,
    ApiServer,
    ControllerManager,
    Kubectl,
    KubeScheduler,
    Helm,
}

impl Program {
    /// All that a cluster uses. Helm is apart, since only the chart's tests need it.
    pub const ALL: [Self; 5] =
        [Self::Etcd, Self::ApiServer, Self::ControllerManager, Self::Kubectl, Self::KubeScheduler];

    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Kubectl => "kubectl",
            Self::KubeScheduler => "kube-scheduler",
            Self::Helm => "helm",
        }
    }

    /// Where the program is, once it has been installed if need be.
    pub fn path(self) -> Result<PathBuf, InstallError> {
        Installer::from_env().locate(self)
    }
}

/// Programs that are installed together, and their two possible folders in the cache.
struct Bundle {
    programs: &'static [Program],
    packages: Vec<String>,
    prefix: String,
    downloads: String,
}

impl Bundle {
    fn with(programs: &[Program]) -> Self {
        if programs == [Program::Helm] {
            return Self {
                programs: &[Program::Helm],
                packages: vec![format!("kubernetes-helm=={HELM_VERSION}")],
                prefix: format!("conda-helm-{HELM_VERSION}"),
                downloads: format!("official-helm-{HELM_VERSION}"),
            };
        }
        assert!(!programs.contains(&Program::Helm), "helm has a folder of its own, so it is installed alone");
        Self {
            programs: &Program::ALL,
            packages: vec![
                format!("kubernetes-server=={KUBERNETES_VERSION}"),
                format!("kubernetes-client=={KUBERNETES_VERSION}"),
                format!("etcd=={CONDA_ETCD_VERSION}"),
            ],
            prefix: format!("conda-{KUBERNETES_VERSION}-{CONDA_ETCD_VERSION}"),
            downloads: format!("official-{KUBERNETES_VERSION}-{OFFICIAL_ETCD_VERSION}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot install {wanted}: {cause}\n\
     hint: put etcd, kube-apiserver, kube-controller-manager, kubectl and helm in a folder and \
     set KUBEBUILDER_ASSETS to it, or run again with network access to conda-forge (through micromamba, mamba or \
     conda) or to the official downloads"
)]
pub struct InstallError {
    pub wanted: String,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("there is no folder for the cache; set CLOSERANKS_CACHE")]
    NoCache,
    #[error("downloads exist for Linux on x86_64 and aarch64, not for {} on {}", env::consts::OS, env::consts::ARCH)]
    Platform,
    #[error("{url}: {problem}")]
    Download { url: String, problem: String },
    #[error("{url} has the SHA-256 {actual}, but the published one is {expected}")]
    Checksum { url: String, expected: String, actual: String },
    #[error("{0}")]
    Conda(String),
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
}

/// Where to look for programs, and where to get the missing ones.
#[derive(Clone, Debug)]
pub struct Installer {
    /// Folders to search, in order, before the cache.
    pub search: Vec<PathBuf>,
    pub cache: Option<PathBuf>,
    /// micromamba, mamba or conda.
    pub conda: Option<PathBuf>,
    pub kubernetes_releases: String,
    pub etcd_releases: String,
    /// Whether to keep progress off stderr.
    pub quiet: bool,
}

impl Installer {
    pub fn from_env() -> Self {
        let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let url = |name, official: &str| env::var(name).unwrap_or_else(|_| official.to_owned());
        let path: Vec<PathBuf> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
        let user_cache = || folder("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        Self {
            conda: ["micromamba", "mamba", "conda"].iter().find_map(|name| find(&path, name)),
            search: folder("KUBEBUILDER_ASSETS").into_iter().chain(path).collect(),
            cache: folder("CLOSERANKS_CACHE").or_else(|| Some(user_cache()?.join("closeranks"))),
            kubernetes_releases: url("CLOSERANKS_KUBERNETES_RELEASES", KUBERNETES_RELEASES),
            etcd_releases: url("CLOSERANKS_ETCD_RELEASES", ETCD_RELEASES),
            quiet: false,
        }
    }

    /// Each program is looked up alone, because envtest's assets have no kube-controller-manager.
    pub fn locate(&self, program: Program) -> Result<PathBuf, InstallError> {
        match find(&self.search, program.name()) {
            Some(path) => Ok(path),
            None => Ok(self.install(&[program])?.join(program.name())),
        }
    }

    /// Makes sure that the cache has the pinned `programs`, and returns their folder.
    pub fn install(&self, programs: &[Program]) -> Result<PathBuf, InstallError> {
        self.fill_cache(programs).map_err(|cause| {
            let names: Vec<&str> = programs.iter().map(|program| program.name()).collect();
            InstallError { wanted: names.join(", "), cause }
        })
    }

    fn fill_cache(&self, programs: &[Program]) -> Result<PathBuf, Cause> {
        let cache = self.cache.as_deref().ok_or(Cause::NoCache)?;
        let cache = std::path::absolute(cache).map_err(at(cache))?;
        let bundle = Bundle::with(programs);
        let (prefix, downloads) = (cache.join(&bundle.prefix), cache.join(&bundle.downloads));
        let missing = |program: &&Program| !is_executable(&downloads.join(program.name()));
        let cached = || {
            conda::installed(&bundle, &prefix)
                .or_else(|| programs.iter().find(missing).is_none().then(|| downloads.clone()))
        };

        if let Some(folder) = cached() {
            return Ok(folder);
        }
        let _lock = self.lock_cache(&cache)?;
        if let Some(folder) = cached() {
            return Ok(folder);
        }
        if let Some(conda) = &self.conda {
            match conda::install(self, conda, &bundle, &prefix) {
                Ok(folder) => return Ok(folder),
                // conda-forge lacks these versions on some platforms.
                Err(cause) => self.progress(format_args!("{cause}; trying the official downloads")),
            }
        }
        fs::create_dir_all(&downloads).map_err(at(&downloads))?;
        for &program in programs.iter().filter(missing) {
            download::install(self, program, &downloads)?;
        }
        Ok(downloads)
    }

    /// The kernel releases the lock when its holder dies, so an interrupted install blocks nobody.
    pub(crate) fn lock_cache(&self, cache: &Path) -> Result<File, Cause> {
        fs::create_dir_all(cache).map_err(at(cache))?;
        let path = cache.join("install.lock");
        let file = File::create(&path).map_err(at(&path))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                self.progress(format_args!("waiting for another install into {}", cache.display()));
                file.lock().map_err(at(&path))?;
            }
            Err(TryLockError::Error(error)) => return Err(at(&path)(error)),
        }
        Ok(file)
    }

    /// The test runner captures `eprintln!`, which would make a long download look like a hung test.
    pub(crate) fn progress(&self, message: fmt::Arguments<'_>) {
        if !self.quiet {
            let _ = writeln!(io::stderr(), "closeranks-lab: {message}");
        }
    }
}

fn find(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    let found = folders.iter().map(|folder| folder.join(name)).find(|path| is_executable(path))?;
    // The programs are run from another folder.
    std::path::absolute(found).ok()
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> Cause {
    move |source| Cause::File { path: path.to_owned(), source }
}
