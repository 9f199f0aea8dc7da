//! The figures in `docs/dashboard.md`.

use serde_json::json;

use crate::browser::Browser;
use crate::program::{Program, client};

const FRAMES: u32 = 60;
const VIEWS: u32 = 8;

const REDRAW: &str = "
    for (let frame = 0; frame < arguments[0]; frame++) {
        document.getElementById('map').dispatchEvent(new Event('scroll'));
        await new Promise(requestAnimationFrame);
    }";
const AWAIT_VIEWS: &str = "
    let views = arguments[0];
    await new Promise((resolve) => new PerformanceObserver(() => --views || resolve()).observe({ type: 'resource' }));";

/// Processor time of the page's main thread for each of `count` rounds of a script, which a busy machine hardly changes.
fn milliseconds(browser: &Browser, script: &str, count: u32) -> f64 {
    let devtools =
        |command: &str, params| browser.command("goog/cdp/execute", json!({"cmd": command, "params": params}));
    devtools("Performance.enable", json!({"timeDomain": "threadTicks"}));
    browser.run(&format!("return (async () => {{ {script} }})()"), json!([count]));
    let answer = devtools("Performance.getMetrics", json!({}));
    devtools("Performance.disable", json!({}));
    let tasks = answer["metrics"].as_array().into_iter().flatten().find(|metric| metric["name"] == "TaskDuration");
    1000.0 * tasks.and_then(|metric| metric["value"].as_f64()).expect("tasks are timed") / f64::from(count)
}

#[test]
#[ignore = "it prints figures, and checks nothing"]
fn figures() {
    let Some(browser) = Browser::start() else { return };
    for racks in ["128", "1389"] {
        let demo = Program::demo(&["--racks", racks, "--speed", "0"]);
        let get = |floor: &str| {
            let mut response = client().get(format!("{}/view.json?floor={floor}", demo.url)).call().unwrap();
            response.body_mut().read_to_string().unwrap()
        };
        let first = get("");
        let later = get(serde_json::from_str::<serde_json::Value>(&first).unwrap()["view"]["floor"].as_str().unwrap());
        browser.open(&demo.url);
        browser.wait_for_text("#summary", "nodes");
        let view = milliseconds(&browser, AWAIT_VIEWS, VIEWS);
        browser.click("#pause");
        let frame = milliseconds(&browser, REDRAW, FRAMES);
        let [first, later] = [first, later].map(|json| json.len() / 1000);
        println!("{racks} racks: first view {first} kB, then {later} kB; a frame {frame:.1} ms, a view {view:.1} ms");
    }
}
