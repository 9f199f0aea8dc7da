//! The page, served by `run` from a real API server.

use closeranks_lab::objects::{self, Rack};
use closeranks_lab::{Cluster, Scheduler, install_crds};
use serde_json::json;

use crate::BINARY;
use crate::browser::Browser;

#[test]
fn a_live_cluster_is_shown_and_markup_in_an_annotation_stays_text() {
    const MARKUP: &str = "<img src=x onerror=alert(1)>";
    let Some(browser) = Browser::start() else { return };
    let cluster = Cluster::start().unwrap();
    install_crds(&cluster, BINARY).unwrap();
    let api = cluster.api();
    api.create(&objects::topology("default")).unwrap();
    let scheduler = Scheduler::builder(&cluster, BINARY).start().unwrap();
    browser.open(scheduler.url());
    browser.wait_for_text("#mode", "Live");
    browser.wait_for_text("#legend", "No node has a GPU");

    api.create_all(&[Rack::new("a", 2).gpus(8).nodes(), Rack::new("b", 3).gpus(8).nodes()].concat()).unwrap();
    browser.wait_for_text("#summary", "5 nodes in 2 racks");
    let job = |name, pods, level| objects::job(name, pods, 8).annotation("closeranks.dev/required", level);
    api.create(&job("train", 3, "rack").annotation("closeranks.dev/parallelism", "dp=24").build()).unwrap();
    api.create(&job("hostile", 1, MARKUP).build()).unwrap();
    browser.click("[data-list=waiting]");
    browser.wait_for_text("tr[data-job=hostile]", MARKUP);
    browser.click("tr[data-job=hostile] button");
    browser.wait_for_text("#detail", MARKUP);
    assert_eq!(browser.run("return document.querySelectorAll('[src=x]').length", json!([])), 0);

    browser.click("[data-list=running]");
    browser.wait_for_text("#jobs", "train");
    browser.click("tr[data-job=train] button");
    assert!(browser.wait_for_text("#detail", "Ranks on rack b").contains("Predicted slowdown"));
    browser.assert_no_errors();
}
