//! Runs commands against a cluster as a user does.

use std::path::Path;
use std::process::Command;

use crate::stage::{BINARY, Stage};

/// The exit status, and both streams with all white space made single spaces.
pub fn run(program: &Path, kubeconfig: &Path, arguments: &str, path: &Path) -> (i32, String) {
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).env("KUBECONFIG", kubeconfig).current_dir(path);
    let paths = std::env::var_os("PATH").unwrap_or_default();
    let paths = std::env::join_paths([path.to_owned()].into_iter().chain(std::env::split_paths(&paths)));
    command.env("PATH", paths.expect("the paths are plain")).env("KUBECACHEDIR", path.join("kubectl-cache"));
    let output = command.env_remove("CLICOLOR_FORCE").output().expect("the program starts");
    let text = String::from_utf8([output.stdout, output.stderr].concat()).expect("the output is UTF-8");
    (output.status.code().expect("no signal ended it"), text.split_whitespace().collect::<Vec<_>>().join(" "))
}

pub fn ask(stage: &Stage, kubeconfig: &Path, arguments: &str) -> (i32, String) {
    run(Path::new(BINARY), kubeconfig, arguments, stage.cluster.dir())
}

#[track_caller]
pub fn assert_says((status, text): (i32, String), expected: i32, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "{phrase:?} is not in: {text}"));
    assert_eq!(status, expected, "{text}");
}

pub fn kubectl(stage: &Stage, arguments: &str) {
    stage.cluster.kubectl(&arguments.split(' ').collect::<Vec<_>>()).expect("kubectl succeeds");
}
