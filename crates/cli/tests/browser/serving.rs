//! The routes, with no browser.

use std::process::Command;

use closeranks_lab::{PATIENCE, wait_for};
use serde_json::Value;

use crate::BINARY;
use crate::program::{Program, client};

fn view(demo: &Program, query: &str) -> Value {
    let mut response = client().get(format!("{}/view.json{query}", demo.url)).call().expect("the demo answers");
    serde_json::from_reader(response.body_mut().as_reader()).expect("a view is JSON")
}

#[test]
fn it_only_reads_and_on_loopback_answers_to_no_other_name() {
    let demo = Program::demo_at("2h");
    for url in ["/", "/view.json", "/main.js"].map(|path| format!("{}{path}", demo.url)) {
        let page = client().get(&url).header("Host", "localhost:8000").call().unwrap();
        assert_eq!(page.status(), 200);
        assert!(page.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
        assert_eq!(client().get(&url).header("Host", "dashboard.example").call().unwrap().status(), 403);
        assert_eq!(client().post(&url).send_empty().unwrap().status(), 405);
    }
}

#[test]
fn the_floor_plan_is_sent_only_to_a_page_that_lacks_it() {
    let demo = Program::demo_at("2h");
    let first = view(&demo, "?floor=another");
    assert_eq!(first["floor"]["names"].as_array().unwrap().len(), 108);
    let second = view(&demo, &format!("?floor={}", first["view"]["floor"].as_str().unwrap()));
    assert_eq!((&second["floor"], &second["view"]), (&Value::Null, &first["view"]));
}

#[test]
fn the_day_begins_again_when_it_is_over() {
    let demo = Program::demo(&["--skip", "23h59m", "--speed", "60"]);
    wait_for("the morning", PATIENCE, || {
        view(&demo, "")["view"]["now"].as_i64().is_some_and(|now| now < 12 * 3_600_000)
    });
}

#[test]
fn an_address_that_is_taken_is_bad_input() {
    let demo = Program::demo_at("2h");
    let address = demo.url.trim_start_matches("http://");
    let output = Command::new(BINARY).args(["demo", "--serve", "--listen", address]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("choose another address with --listen"));
}
