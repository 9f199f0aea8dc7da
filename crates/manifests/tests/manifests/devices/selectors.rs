use serde_json::json;

use super::objects::*;
use crate::support::assert_has;

/// Why a pod that asks for one GPU by this selector waits.
fn why(expression: &str) -> String {
    let expression = expression.replace("OWN", "device.attributes['gpu.nvidia.com']");
    let expression = expression.replace("MEMORY", "device.capacity['gpu.nvidia.com'].memory");
    let asked = template("t", json!({"requests": [selecting(request("gpu", GPUS, 1), &expression)]}));
    plan(&servers(&[2]), &[asked, job("j", 1, "t")]).why("j")
}

#[test]
fn selectors_mean_what_they_do_in_kubernetes() {
    for expression in [
        "OWN.index == 1 && OWN['type'] in ['gpu', 'mig'] && !(OWN.index % 2 < 1)",
        "OWN.productName.lowerAscii().matches('^.*h100.*$') && OWN.productName.split(' ')[1].startsWith('H1')",
        "MEMORY.compareTo(quantity('80Gi')) >= 0 && MEMORY.isLessThan(quantity('86G').add(1)) && MEMORY == quantity('81920Mi')",
        "OWN.cudaComputeCapability.isGreaterThan(semver('9.0.0-rc.1')) && OWN.cudaComputeCapability.major() == 9",
        "cel.bind(gpu, OWN, has(gpu.index) && !has(gpu.absent) && 'type' in gpu && gpu.index > 0)",
        "device.attributes['resource.kubernetes.io'].pcieRoot == 'pci0000:1'",
        "size(device.attributes['other.example']) == 0 && !('other.example' in device.attributes)",
        "OWN.?absent.orValue(7) == 7 && device.attributes[?'gpu.nvidia.com'].?index.hasValue()",
        "OWN.absent == 1 || OWN.index >= 0",
        "OWN.exists(name, name.endsWith('4')) && [1, 2, 3].filter(n, n > 1).map(n, n * 2).all(n, n >= 4)",
        "(OWN.index == 0 ? 'first' : string(OWN.index)) == '1' && sets.contains([1, 2], [OWN.index])",
    ] {
        assert_eq!(why(expression), "", "{expression}");
    }
    for expression in ["OWN.index > 1", "MEMORY.isGreaterThan(quantity('80Gi'))", "OWN.absent == 1 && false"] {
        assert_has(&why(expression), "gpu.nvidia.com (by claim, selection");
    }
}

#[test]
fn a_selector_that_fails_is_the_reason_even_if_another_device_matches() {
    let doubling = (0..40).fold("size(a) > 0".to_owned(), |inner, _| format!("cel.bind(a, a + a, {inner})"));
    let looping = (0..9).fold("true".to_owned(), |inner, _| format!("[1, 2, 3, 4, 5, 6, 7, 8, 9].all(n, {inner})"));
    for (expression, words) in [
        ("OWN.index == 0 || OWN.absent == 1", "on the device gpu.nvidia.com/n0/gpu-1: no such key: absent"),
        ("OWN.index", "type int where a bool is needed"),
        ("MEMORY > 5", "`>` does not take (quantity, int)"),
        ("1 / OWN.index == 1", "divides by zero"),
        ("node.name == 'n0'", "`node` is not defined"),
        ("OWN.index ==", "is not valid CEL"),
        ("OWN.type.reverse() == ''", "calls `reverse`"),
        ("OWN.type.matches('(')", "not a regular expression"),
        (&format!("cel.bind(a, 'text', {doubling})"), "steps"),
        (&looping, "steps"),
        (&"true && ".repeat(2000), "longer than"),
        (&format!("{}1{}", "(".repeat(5000), ")".repeat(5000)), "where a bool|not valid CEL"),
        (&format!("{}1", "1+".repeat(5000)), "nested more than"),
        (&format!("{}1", "a?1:".repeat(2500)), "nested more than|not valid CEL"),
    ] {
        let why = why(expression);
        assert!(words.split('|').any(|words| why.contains(words)) && why.contains("device selector"), "{words}: {why}");
    }
}

#[test]
fn a_failure_on_nodes_that_the_pod_cannot_use_does_not_count() {
    let mut cluster = servers(&[1, 1]);
    cluster[3]["spec"]["devices"][0]["attributes"] = json!({});
    let asked = selecting(request("gpu", GPUS, 1), "device.attributes['gpu.nvidia.com'].index == 0");
    let mut objects = [template("t", json!({"requests": [asked]})), job("j", 1, "t")];
    assert_has(&plan(&cluster, &objects).why("j"), "no such key: index");
    objects[1]["spec"]["template"]["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": "n0"});
    assert_eq!(plan(&cluster, &objects).nodes("j"), ["n0"]);
}
