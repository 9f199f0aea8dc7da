//! The engine's reasons, in Slurm's terms.

use closeranks_engine::Reason;

/// Each member of a job is one node.
const PHRASES: [(&str, &str); 13] = [
    ("Each pod takes", "On each node it takes"),
    ("short of pod slots", "shared with other jobs"),
    ("limited by pod slots", "free"),
    ("limited to one pod by having one of its members", "with room"),
    ("limited by gres/gpu", "with room"),
    ("outside its node selector or affinity", "ruled out by its constraint, its exclusions or a coming reservation"),
    ("with the taint ", ""),
    ("a max-runtime", "a time limit"),
    (", or as opportunistic work,", ""),
    (" As opportunistic work it could start now.", ""),
    ("the evicted pods of", "the moved jobs"),
    (" pods,", " nodes,"),
    (" pods.", " nodes."),
];

pub fn explain(reason: &Reason) -> String {
    reworded(&reason.to_string())
}

pub fn reworded(text: &str) -> String {
    let text = PHRASES.iter().fold(text.to_owned(), |text, (theirs, ours)| text.replace(theirs, ours));
    // A switch may be called `pod`, so only what is counted changes.
    let mut is_counted = false;
    let words = text.split(' ').map(|word| {
        let follows_count = std::mem::replace(&mut is_counted, word.parse::<u64>().is_ok());
        match word {
            "pod" | "pods" | "pod," | "pod." if follows_count => word.replacen("pod", "node", 1),
            _ => word.to_owned(),
        }
    });
    Vec::from_iter(words).join(" ")
}

/// A piece of outside text, as it appears in a message.
pub(crate) fn clipped(text: &str) -> String {
    let shown = String::from_iter(text.chars().take(120).map(|c| if c.is_control() { ' ' } else { c }));
    if text.chars().nth(120).is_some() { shown + "…" } else { shown }
}
