//! A fabric in the forms that schedulers and Graphviz read. Reading any of them gives the same levels and paths,
//! except that Slurm's blocks keep only one level of a fabric that was not read from blocks.

pub mod graphviz;
pub mod kubernetes;
pub mod slurm;

use closeranks_engine::Name;

use crate::model::{Fabric, Node};

/// The nodes of one domain, or those of the domain above that lack this level.
pub struct Branch<'a> {
    pub depth: usize,
    pub name: Option<&'a Name>,
    /// Its position in the list, or `None` at the top.
    pub parent: Option<usize>,
    pub nodes: Vec<&'a Node>,
}

impl Fabric {
    /// Every domain, each before those in it.
    pub fn branches(&self) -> Vec<Branch<'_>> {
        fn descend<'a>(nodes: &[&'a Node], depth: usize, parent: Option<usize>, all: &mut Vec<Branch<'a>>) {
            for run in nodes.chunk_by(|a, b| a.path.get(depth) == b.path.get(depth)) {
                let Some(name) = run[0].path.get(depth) else { return };
                all.push(Branch { depth, name: name.as_ref(), parent, nodes: run.to_vec() });
                descend(run, depth + 1, Some(all.len() - 1), all);
            }
        }
        let mut all = Vec::new();
        descend(&self.in_tree_order(), 0, None, &mut all);
        all
    }
}

/// As a label's value may be, which suits Slurm too. A name that has to change gets a digest, to stay its own.
pub(crate) fn plain(name: &str) -> String {
    const LONGEST: usize = 63;
    let safe =
        String::from_iter(name.chars().map(|c| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '-' }));
    let trimmed = |text: &str| text.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_owned();
    if trimmed(&safe) == name && (1..=LONGEST).contains(&name.len()) {
        return safe;
    }
    let digest = sha1_smol::Sha1::from(name).digest().to_string();
    trimmed(&format!("{}-{}", trimmed(&safe[..safe.len().min(LONGEST - 11)]), &digest[..10]))
}
