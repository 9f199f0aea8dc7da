//! Fault traces.

use closeranks_traces::{Error, Faults, read_faults};

use crate::support::file;

fn read(text: &str) -> Result<Faults, Error> {
    read_faults(file(text).path())
}

fn outages(faults: &Faults, unit_s: f64) -> Vec<(u32, f64, f64)> {
    faults.outages.iter().map(|outage| (outage.node, outage.start_s / unit_s, outage.end_s / unit_s)).collect()
}

#[test]
fn events_are_in_days_and_a_node_is_up_when_its_last_fault_ends() {
    let events = [
        ("b", 1.0, "start"),
        ("b", 2.0, "start"),
        ("b", 3.0, "end"),
        ("a", 4.0, "end"),
        ("a", 4.0, "start"),
        ("c", 4.5, "start"),
        ("b", 5.0, "end"),
        ("d", 0.5, "end"),
    ];
    let event = |(node, day, kind)| {
        format!(r#"{{"node_id": "{node}", "event_time": {day}, "event_type": "fault_{kind}", "fault_type": {{}}}}"#)
    };
    let faults = read(&format!("[{}]", events.map(event).join(",\n"))).unwrap();
    assert_eq!((faults.nodes, faults.span_s), (4, 5.0 * 86_400.0));
    assert_eq!(outages(&faults, 86_400.0), [(3, 0.0, 0.5), (1, 1.0, 5.0), (0, 4.0, 4.0), (2, 4.5, 5.0)]);
}

#[test]
fn a_table_has_numbers_or_dates_and_overlaps_merge() {
    for text in [
        "node,start,end\nn2,3600,\nn1,0,7200\nn1,3600,10800\n",
        "Host;Start (h);End (h)\nn2;1;\nn1;0;2\nn1;1;3\n",
        "node,start,end\nn2,2026-01-01 01:00,\nn1,2026-01-01,2026-01-01 02:00\nn1,2026-01-01 01:00,2026-01-01 03:00\n",
    ] {
        assert_eq!(outages(&read(text).unwrap(), 3600.0), [(0, 0.0, 3.0), (1, 1.0, 3.0)], "{text}");
    }
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (text, line, wanted) in [
        ("node,start,end\nn1,9,5\n", Some(2), "ends before it starts"),
        ("node,start,end\nn1,soon,5\n", Some(2), "`soon`"),
        ("name,when\nn1,5\n", Some(1), "`node`, `start` and `end`"),
        ("[\n{\"node_id\": 1}]", Some(2), "missing field `event_time`"),
        ("node,start,end\nn1,46000.5,46001\n", Some(1), "`start_days`"),
        ("[]", None, "no fault"),
        ("node,start,end\nn1,0,1e300\n", None, "century"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.line == line && error.to_string().contains(wanted), "{error}");
    }
}
