use std::fmt;

use crate::ApiError;
use crate::programs::InstallError;

/// Why a part of the lab could not be set up.
#[derive(thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Install(#[from] InstallError),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("{program} {problem}; its log ends:\n{log}")]
    Program { program: String, problem: String, log: String },
    #[error("cannot {action}: {cause}")]
    Setup { action: String, cause: String },
}

impl Error {
    /// Whether another process took a port between our choosing it and the program's opening it.
    pub(crate) fn is_lost_port(&self) -> bool {
        matches!(self, Self::Program { log, .. } if log.to_lowercase().contains("address already in use"))
    }
}

// A test's `unwrap` prints this, and a log is unreadable once escaped.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// For `map_err`: names the action that failed.
pub(crate) fn cannot<E: fmt::Display>(action: impl Into<String>) -> impl FnOnce(E) -> Error {
    move |cause| Error::Setup { action: action.into(), cause: cause.to_string() }
}
