//! As much of WebDriver as the tests need.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::program::{Program, client};

const FLAGS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1440,1000",
];

pub struct Browser {
    session: String,
    _driver: Program,
    _profile: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Browser {
    /// `None`, with a word to the user, if Chromium is not installed. One runs at a time, to spare small machines.
    pub fn start() -> Option<Browser> {
        static TURN: Mutex<()> = Mutex::new(());
        let Some((chromium, chromedriver)) = on_path(&["chromium", "chromium-browser"]).zip(on_path(&["chromedriver"]))
        else {
            let lack = "chromium and chromedriver are not both on PATH";
            assert!(std::env::var_os("CLOSERANKS_REQUIRE_BROWSER").is_none(), "{lack}");
            // The test harness would hide what `eprintln!` says.
            let _ =
                writeln!(std::io::stderr(), "NOT RUN: {}: {lack}", std::thread::current().name().unwrap_or("a test"));
            return None;
        };
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let profile = TempDir::new().expect("a folder can be made");
        let driver = Program::start(Command::new(chromedriver).arg("--port=0"), "started successfully on port ");
        let mut flags = Vec::from(FLAGS.map(String::from));
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium does not start as root with its sandbox.
        flags.extend(profile.path().metadata().is_ok_and(|it| it.uid() == 0).then(|| "--no-sandbox".into()));
        let wanted = json!({
            "goog:chromeOptions": {"binary": chromium, "args": flags},
            "goog:loggingPrefs": {"browser": "ALL"},
        });
        let created = post(&format!("{}/session", driver.url), &json!({"capabilities": {"alwaysMatch": wanted}}));
        let session = format!("{}/session/{}", driver.url, created["sessionId"].as_str().expect("a session has an id"));
        Some(Browser { session, _driver: driver, _profile: profile, _turn: turn })
    }

    #[track_caller]
    pub fn command(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), &body)
    }

    /// Runs the body of a function in the page.
    #[track_caller]
    pub fn run(&self, script: &str, arguments: Value) -> Value {
        self.command("execute/sync", json!({"script": script, "args": arguments}))
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.command(&format!("element/{}/click", self.find(selector)), json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.command(&format!("element/{}/value", self.find(selector)), json!({"text": text}));
    }

    /// Moves the mouse to a point of the window, and perhaps clicks.
    #[track_caller]
    pub fn point(&self, [x, y]: [u64; 2], clicks: bool) {
        let press = ["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0}));
        let mut actions = vec![json!({"type": "pointerMove", "x": x, "y": y})];
        actions.extend(press.into_iter().filter(|_| clicks));
        self.command("actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]}));
    }

    #[track_caller]
    fn find(&self, selector: &str) -> String {
        let found = self.command("element", json!({"using": "css selector", "value": selector}));
        found.as_object().and_then(|found| found.values().next()?.as_str()).expect("an element has an id").to_owned()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This closes Chromium, which would outlive its driver.
        let _ = client().delete(&self.session).call();
    }
}

#[track_caller]
fn post(url: &str, body: &Value) -> Value {
    let request = client().post(url).content_type("application/json");
    let mut response = request.send(body.to_string()).expect("chromedriver answers");
    let text = response.body_mut().read_to_string().expect("chromedriver answers in full");
    assert!(response.status().is_success(), "{body}: {text}");
    serde_json::from_str::<Value>(&text).expect("chromedriver answers in JSON")["value"].take()
}

fn on_path(names: &[&str]) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).flat_map(|dir| names.iter().map(move |name| dir.join(name))).find(|it| it.is_file())
}
