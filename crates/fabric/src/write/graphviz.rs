//! A drawing for `dot`. Names are only ever labels, so none can be taken for an id or for markup.

use std::fmt::Write;

use crate::model::Fabric;

pub(crate) const HEAD: &str = "digraph closeranks_v1 {";

pub fn draw(fabric: &Fabric) -> String {
    let mut text = format!(
        "{HEAD}\n  graph [rankdir=LR];\n  node [shape=box];\n  edge [arrowhead=none];\n  cluster [shape=point];\n"
    );
    for (depth, level) in fabric.levels.iter().enumerate() {
        let class = if level.is_nvlink { "nvlink" } else { "network" };
        let _ = writeln!(text, "  level{depth} [class={class} style=invis label={}];", quote(&level.name));
    }
    let (branches, mut hosts) = (fabric.branches(), 0..);
    let mut add_hosts = |text: &mut String, above: &str, names: &mut dyn Iterator<Item = &str>| {
        for (name, at) in names.zip(&mut hosts) {
            let _ = writeln!(text, "  h{at} [shape=plain label={}];\n  {above} -> h{at};", quote(name));
        }
    };
    for (at, branch) in branches.iter().enumerate() {
        let level = &fabric.levels[branch.depth];
        let _ = match branch.name {
            Some(name) => writeln!(
                text,
                "  d{at} [class=domain style={} label={}];",
                if level.is_nvlink { "filled" } else { "solid" },
                quote(name)
            ),
            None => writeln!(text, "  d{at} [class=none style=dashed label={}];", quote(&format!("no {}", level.name))),
        };
        let _ = writeln!(text, "  {} -> d{at};", branch.parent.map_or("cluster".into(), |parent| format!("d{parent}")));
        if branch.depth + 1 == fabric.levels.len() {
            add_hosts(&mut text, &format!("d{at}"), &mut branch.nodes.iter().map(|node| &*node.name));
        }
    }
    if fabric.levels.is_empty() {
        add_hosts(&mut text, "cluster", &mut fabric.nodes.iter().map(|node| &*node.name));
    }
    text + "}\n"
}

/// Graphviz expands `\N` and HTML's entities even in a plain string.
fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

/// Of the string at the start of `text`.
pub(crate) fn unquote(text: &str) -> Option<String> {
    let (mut chars, mut plain) = (text.strip_prefix('"')?.chars(), String::new());
    loop {
        match chars.next()? {
            '"' => return Some(plain.replace("&amp;", "&")),
            '\\' => plain.push(chars.next()?),
            other => plain.push(other),
        }
    }
}
