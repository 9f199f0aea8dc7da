//! Damaged input is read or refused, and never panics.

use closeranks_documents::read_stream;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::Value;

const SEEDS: &[&str] = &[
    "# é\nt: &t {apiVersion: v1, kind: Node}\napiVersion: v1\nitems:\n- <<: *t\n  a: &a [1, 0x1F, 'b']\n\
     - c: |\n    text\n  d: *a\nkind: NodeList\n---\napiVersion: v1\nkind: Pod\ne: \"\\u00e9\"\n",
    "{\"apiVersion\":\"v1\",\"items\":[{\"a\":[1.5e3,null,\"é\\n\"]},{\"kind\":\"Pod\"}],\"kind\":\"PodList\"}\n\
     [{\"apiVersion\":\"v1\",\"kind\":\"Node\"}]",
];

const MARKS: &[&str] = &[
    "",
    "\n",
    "\r",
    "\t",
    " ",
    "- ",
    ": ",
    "? ",
    ",",
    "[",
    "]",
    "{",
    "}",
    "{{",
    "\"",
    "'",
    "\\",
    "#",
    "&a ",
    "*a",
    "*t",
    "<<: ",
    "!!str ",
    "|",
    "\n---\n",
    "\n...\n",
    "%YAML 1.1\n",
    "\u{feff}",
    "\u{1b}",
    "\0",
    "é",
    "\\ud800",
    "items: ",
];

fn insertion() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        6 => select(MARKS).prop_map(|mark| mark.as_bytes().to_vec()),
        1 => prop::collection::vec(any::<u8>(), 1..4),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_input_never_panics(
        seed in select(SEEDS),
        edits in prop::collection::vec((any::<Index>(), prop_oneof![9 => 0..4usize, 1 => 0..300usize], insertion()), 1..4),
    ) {
        let mut bytes = seed.as_bytes().to_vec();
        for (at, removed, inserted) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + removed), inserted);
        }
        let result = read_stream("f", &mut bytes.as_slice(), &mut |document| {
            document.find_entries(&|_| true);
            document.locate(&["a", "1"]);
            document.parse::<Value>(&mut Vec::new()).map(drop)
        });
        if let Err(error) = result {
            prop_assert!(!error.to_string().contains(char::is_control), "{error:?}");
        }
    }
}
