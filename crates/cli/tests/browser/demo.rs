//! The page, on simulated days.

use closeranks_lab::{PATIENCE, wait_for};
use serde_json::json;

use crate::browser::Browser;
use crate::program::Program;

#[test]
fn the_map_is_coloured_by_job_queue_or_health() {
    let Some(browser) = Browser::start() else { return };
    let demo = Program::demo_at("2h");
    browser.open(&demo.url);
    browser.wait_for_text("#mode", "Simulated");
    browser.wait_for_text("#summary", "108 nodes in 6 racks");

    browser.point(browser.wait_for_colour(&browser.colour_of("tr[data-job=vision]")), false);
    browser.wait_for_text("#tooltip", "vision");
    browser.point(browser.wait_for_colour("--down"), false);
    assert!(browser.wait_for_text("#tooltip", "Not ready").contains("r0-05"));

    browser.click("[data-colour=queue]");
    wait_for("the jobs' colours to go", PATIENCE, || browser.find_colour("--c6").is_none());
    browser.point(browser.wait_for_colour(&browser.colour_of("[data-queue=product]")), false);
    browser.wait_for_text("#tooltip", "product");

    browser.click("[data-colour=health]");
    browser.wait_for_colour("--busy");
    assert_eq!(browser.find_colour("--c0"), None);
    browser.point(browser.wait_for_colour("--spare"), false);
    browser.wait_for_text("#tooltip", "Spare");

    browser.click("#theme");
    browser.wait_for_colour("--busy");
    browser.assert_no_errors();
}

#[test]
fn a_job_that_is_picked_shows_its_ranks_and_its_slowdown() {
    let Some(browser) = Browser::start() else { return };
    let demo = Program::demo_at("2h");
    browser.open(&demo.url);
    assert!(browser.wait_for_text("#recent", "Repaired").contains("r0-05 failed"));
    assert!(browser.text("[data-queue=foundation]").contains("128 / 128 GPUs"));
    let (pretrain, vision) = (browser.colour_of("tr[data-job=pretrain]"), browser.colour_of("tr[data-job=vision]"));

    browser.point(browser.wait_for_colour(&pretrain), true);
    let detail = browser.wait_for_text("#detail", "Ranks on 2 racks");
    for part in ["pretrain", "Predicted slowdown", "32 pods, 128 GPUs", "rack r0", "0–15", "rack r1", "16–31"] {
        assert!(detail.contains(part), "no `{part}` in {detail}");
    }
    wait_for("the other jobs to fade", PATIENCE, || browser.find_colour(&vision).is_none());

    browser.click("tr[data-job=vision] button");
    browser.wait_for_text("#detail", "Ranks on rack r");
    browser.command("refresh", json!({}));
    browser.wait_for_text("#detail h2", "vision");
    browser.assert_no_errors();
}

#[test]
fn a_search_or_a_queue_narrows_the_lists() {
    let Some(browser) = Browser::start() else { return };
    let demo = Program::demo_at("2h");
    browser.open(&demo.url);
    browser.wait_for_text("#jobs", "pretrain");
    browser.click("[data-queue=product]");
    assert!(!browser.wait_for_text("#jobs", "tune-a").contains("pretrain"));
    browser.click(".filter");
    browser.type_into("#find", "r1-03");
    assert!(!browser.wait_for_text("#jobs", "pretrain").contains("tune-a"));
    browser.assert_no_errors();
}

#[test]
fn a_large_cluster_has_waiting_jobs_with_reasons_and_starts() {
    let Some(browser) = Browser::start() else { return };
    let demo = Program::demo(&["--racks", "128", "--speed", "0", "--skip", "20m"]);
    browser.open(&demo.url);
    browser.wait_for_text("#summary", "2,304 nodes in 128 racks");
    browser.wait_for_text("td.start", " in ");
    assert!(!browser.text("#jobs").contains("yet to be tried"), "{}", browser.text("#jobs"));
    browser.click("[data-zoom='1']");
    browser.point(browser.wait_for_colour("--c0"), false);
    browser.wait_for_text("#tooltip", "block b");
    browser.assert_no_errors();
}

#[test]
fn the_page_follows_the_day_and_says_when_it_has_lost_touch() {
    let Some(browser) = Browser::start() else { return };
    let demo = Program::demo(&["--speed", "60"]);
    browser.open(&demo.url);
    let first = browser.wait_for_text("#mode time", ":");
    wait_for("the clock to move", PATIENCE, || browser.text("#mode time") != first);
    browser.assert_no_errors();
    drop(demo);
    browser.wait_for_text("#notice", "out of date");
}

/// Kubernetes allows no such names, so they are put into the answers on their way to the page.
#[test]
fn markup_in_any_name_stays_text() {
    const MARKUP: &str = "\"'><img src=x onerror=alert(1)><u>";
    const TAMPER: &str = r"
        const [markup, fetched] = [arguments[0], window.fetch];
        const mark = (key, value) =>
            typeof value === 'string' && !['mode', 'state', 'states', 'floor'].includes(key) ? markup + value : value;
        window.fetch = async () => Response.json(JSON.parse(await (await fetched('view.json')).text(), mark));";
    let Some(browser) = Browser::start() else { return };
    let demo = Program::demo_at("2h");
    browser.open(&demo.url);
    browser.run(TAMPER, json!([MARKUP]));
    browser.wait_for_text("#jobs", &format!("{MARKUP}pretrain"));
    browser.point(browser.wait_for_colour("--c0"), true);
    for part in ["#detail", "#tooltip", "#queues", "#recent", "#summary"] {
        browser.wait_for_text(part, MARKUP);
    }
    assert_eq!(browser.run("return document.querySelectorAll('u, [src=x]').length", json!([])), 0);
    browser.assert_no_errors();
}
