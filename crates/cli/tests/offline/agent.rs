//! The node agent, with stand-ins for the host's tools.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Ran, command, finish};

const NVIDIA_SMI: &str = r#"case "$*" in
"topo -m") printf '\tGPU0\tGPU1\tCPU Affinity\nGPU0\t X \tNV18\t0-7\nGPU1\tNV18\t X \t0-7\n';;
"-q -x") echo '<?xml version="1.0" ?><nvidia_smi_log><attached_gpus>2</attached_gpus>'
  for n in 0 1; do echo '<gpu><product_name>NVIDIA GB200</product_name><fabric><state>Completed</state>
  <status>Success</status><cliqueId>7</cliqueId><clusterUuid>00000001-0000-0000-0000-00000000abcd</clusterUuid></fabric></gpu>'; done
  echo '</nvidia_smi_log>';;
*) exit 9;; esac"#;
const IBSTAT: &str = r#"printf "CA 'mlx5_0'\n\tPort 1:\n\t\tState: Active\n\t\tRate: 400\n\t\tLink layer: InfiniBand\n"
printf "CA 'mlx5_1'\n\tPort 1:\n\t\tState: Down\n\t\tRate: 10\n\t\tLink layer: InfiniBand\n""#;
const SMPQUERY: &str =
    r#"[ "$*" = "-C mlx5_0 -P 1 -D nodedesc 0,1" ] && echo 'Node Description:......MF0;leaf-3:MQM9700/U1'"#;
const LLDPCTL: &str = r#"echo '{"lldp": {"interface": {"eth0": {"chassis": {"office": {}}, "port": {}}}}}'"#;

fn agent(flags: &str, tools: &[(&str, &str)]) -> Ran {
    let folder = tempfile::tempdir().expect("there is a place for files");
    for (name, script) in tools {
        // A child writes it: a handle of this process's could be open in another test's fork when it is run.
        let mut copy = std::process::Command::new("sh");
        copy.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#]).arg(folder.path().join(name)).arg(script);
        assert!(copy.status().expect("there is a shell").success());
        std::fs::set_permissions(folder.path().join(name), PermissionsExt::from_mode(0o755)).expect("it exists");
    }
    finish(command(&format!("topology agent --print{flags}")).env("PATH", folder.path()), "")
}

#[test]
fn the_tools_answers_make_one_report() {
    let tools = [("nvidia-smi", NVIDIA_SMI), ("ibstat", IBSTAT), ("smpquery", SMPQUERY), ("lldpctl", LLDPCTL)];
    let ran = agent("", &tools);
    let host = ran.json()["host"].take();
    assert_eq!(
        (json!([host["clique"], host["nvlink_groups"]]), &*ran.err),
        (json!(["00000001-0000-0000-0000-00000000abcd.7", [[0, 1]]]), "")
    );
    let rail = json!({"interface": "mlx5_0", "switch": "leaf-3", "gb_s": 400});
    assert_eq!(host["neighbours"], json!([{"interface": "eth0", "switch": "office"}, rail]));
    assert_eq!(agent(" --interface mlx5*", &tools).json()["host"]["neighbours"], json!([rail]));
    let unmatched = agent(" --interface rdma*", &tools).err;
    assert!(unmatched.contains("rdma* matches no interface; there are eth0"), "{unmatched}");
}

#[test]
fn a_tool_that_fails_hangs_or_babbles_costs_only_its_own_part() {
    for (script, words) in
        [("exit 3", "failed"), ("exec /bin/sleep 600", "gave no answer"), ("echo Try again", "cannot read")]
    {
        let ran = agent(" --tool-timeout 3s", &[("nvidia-smi", NVIDIA_SMI), ("lldpctl", script)]);
        assert_eq!((ran.status, &ran.json()["host"]["clique"]), (0, &json!("00000001-0000-0000-0000-00000000abcd.7")));
        assert!(ran.err.contains("lldpctl") && ran.err.contains(words), "{}", ran.err);
    }
    let none = agent("", &[]);
    assert!(none.status == 2 && none.err.contains("nothing to report"), "{}", none.err);
}
