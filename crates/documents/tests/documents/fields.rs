//! Reading an object into the caller's types.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{HEAD, parse, parse_with_warnings, value};

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default = "one")]
    parallelism: u32,
    containers: Vec<Container>,
    node_affinity: Option<Value>,
    min_replicas: Option<u32>,
    #[serde(rename = "hostIP")]
    host_ip: Option<String>,
    policy: Option<Policy>,
}

fn one() -> u32 {
    1
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Container {
    limits: BTreeMap<String, Amount>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
struct Amount(u32);

impl TryFrom<String> for Amount {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("{text} is not an amount"))
    }
}

#[derive(Debug, Deserialize, PartialEq)]
enum Policy {
    Never,
    OnFailure,
    After(u32),
}

fn problem(body: &str) -> String {
    parse::<Spec>(&format!("{HEAD}{body}")).expect_err("the object is refused")
}

#[test]
fn a_string_is_the_text_as_written() {
    for text in ["01", "4", "true", "no", "1e3", "1.10", "0x1F", "2026-01-02"] {
        assert_eq!(value::<String>(text).as_deref(), Ok(text));
    }
    let json = parse::<BTreeMap<String, String>>(r#"{"apiVersion":"v1","kind":"Node","a":1.10,"b":1E3}"#).unwrap();
    assert_eq!([&json["a"], &json["b"]], ["1.10", "1E3"]);
}

#[test]
fn numbers_and_booleans_follow_kubectl() {
    assert_eq!(value("[7, -7, +7, 010, 08, 0x10, 0b11, 1_000, 1e3, 4.0]"), Ok([7, -7, 7, 8, 8, 16, 3, 1000, 1000, 4]));
    assert_eq!(value("[yes, On, y, TRUE, no, off]"), Ok([true, true, true, true, false, false]));
    assert_eq!(value("[1, .5, -2e-1]"), Ok([1.0, 0.5, -0.2]));
}

#[test]
fn a_wrong_scalar_is_explained() {
    for (text, message) in [
        ("\"4\"", "expected a whole number, found the string \"4\"; drop the quotes"),
        ("1.5", "expected a whole number, found `1.5`"),
        ("-1", "expected a whole number from 0 to 255, found `-1`"),
        ("[1]", "expected a whole number, found a list"),
    ] {
        assert_eq!(value::<u8>(text), Err(format!("f:3:4: x: {message}")));
    }
    assert_eq!(value::<u8>("").unwrap_err(), "f:3:1: x: expected a whole number, found no value");
    assert_eq!(value::<String>("{}").unwrap_err(), "f:3:4: x: expected a string, found a mapping");
}

#[test]
fn an_untyped_number_loses_no_digits() {
    let read = value("[4, -4, 0.1, 1e3, 1E, 500m, '4', !!str 4, 0.12345678901234567891, 99999999999999999999, 1e999]");
    let long = ["0.12345678901234567891", "99999999999999999999", "1e999"];
    assert_eq!(read, Ok(json!([4, -4, 0.1, 1000.0, "1E", "500m", "4", "4", long[0], long[1], long[2]])));
}

#[test]
fn null_is_the_default_or_else_empty() {
    let spec = parse::<Spec>(&format!("{HEAD}parallelism: null\npolicy:\ncontainers:\n- limits:\n")).unwrap();
    assert_eq!((spec.parallelism, spec.policy), (1, None));
    assert_eq!(spec.containers, [Container { limits: BTreeMap::new() }]);
    assert_eq!(parse::<Spec>(&format!("{HEAD}containers: ~")).unwrap().containers, []);
    let labels: BTreeMap<String, String> = value("{a: , b: null, null: 'null'}").unwrap();
    assert_eq!(json!(labels), json!({"a": "", "b": "", "null": "null"}));
}

#[test]
fn a_visitors_error_has_the_position_and_path_of_its_value() {
    assert_eq!(
        problem("containers:\n- limits: {}\n- limits:\n    nvidia.com/gpu: \"x\\e[2J\\n\"\n"),
        "f:6:21: containers[1].limits[nvidia.com/gpu]: x\\u{1b}[2J\\n is not an amount",
    );
}

#[test]
fn unknown_names_get_a_near_match() {
    assert_eq!(
        problem("containers:\n- limts: {}\n"),
        "f:4:3: containers[0]: unknown field `limts`; did you mean `limits`?"
    );
    assert_eq!(problem("policy: onfailure"), "f:3:9: policy: unknown value `onfailure`; did you mean `OnFailure`?");
    assert_eq!(
        problem("policy: Always"),
        "f:3:9: policy: unknown value `Always`; expected one of `Never`, `OnFailure`, `After`",
    );
    assert_eq!(
        problem("contaners: []"),
        "f:3:1: unknown field `contaners`; did you mean `containers`, which is required?"
    );
    assert_eq!(problem("containers:\n- {}"), "f:4:3: containers[0]: the field `limits` is missing");
}

#[test]
fn a_variant_with_content_is_a_mapping_with_one_key() {
    assert_eq!(value("[Never, {After: 3}]"), Ok([Policy::Never, Policy::After(3)]));
}

#[test]
fn only_evident_typos_of_absent_fields_are_warned_of() {
    let warnings = |body| parse_with_warnings::<Spec>(&format!("{HEAD}{body}\ncontainers:\n")).unwrap().1;
    assert_eq!(
        warnings("paralelism: 2"),
        ["f:3:1: unknown field `paralelism` is ignored; did you mean `parallelism`?"]
    );
    for typo in ["min_replicas: 1", "Policy: Never", "polciy: Never", "paralelsim: 1", "hostIp: a"] {
        assert_eq!(warnings(typo).len(), 1, "{typo}");
    }
    for fine in
        ["hostIPC: true", "hostIPs: []", "podAffinity: {}", "maxReplicas: 1", "plicyy: 1", "polic: 1\npolicy: Never"]
    {
        assert!(warnings(fine).is_empty(), "{fine}");
    }
}
