//! `--config` and `completions`.

use crate::support::run;

#[test]
fn a_mistake_in_the_settings_is_refused_with_its_place() {
    for (text, words) in [
        (
            "version: 1\nreserve-aftr: 5m\n",
            "<stdin>:2:1: there is no setting `reserve-aftr`; did you mean `reserve-after`?",
        ),
        ("version: 2\n", "reads version 1, not 2"),
        ("shadow: true\nmove-budget: lots\n", "<stdin>:2:1: `move-budget`: invalid value 'lots'"),
        ("shadow: maybe\n", "true or false"),
        ("lease-name: [a, b]\n", "one word"),
        ("config: other.yaml\n", "no setting `config`"),
    ] {
        let ran = run("run --config - --kubeconfig /nonexistent", text);
        assert!(ran.status == 2 && ran.err.contains(words), "{}", ran.err);
    }
    let sound = run("run --config -", "\u{feff}defragment: off\r\nmost-failed: 0.5\r\nkubeconfig: /nonexistent\r\n");
    assert!(sound.err.contains("/nonexistent"), "{}", sound.err);
}

#[test]
fn completions_know_the_subcommands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = run(&format!("completions {shell}"), "").out;
        assert!(script.contains("topology") && script.contains("reserve-after"), "{shell}");
    }
}
