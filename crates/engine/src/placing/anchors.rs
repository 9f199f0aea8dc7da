//! Members whose nodes are not known, and that others must be near.

use std::ops::Range;

use super::rules::{Rule, Rules};
use super::{derived, slices};
use crate::{Gang, Member, MemberState, Name, Topology};

impl Gang {
    /// A node that is not known, and whose member may alone decide the domain that a pending one must share.
    ///
    /// Placing leaves such a member out. That breaks the rule if the node turns out to exist.
    pub fn unknown_anchor(&self, topology: &Topology, is_known: impl Fn(&str) -> bool) -> Option<&Name> {
        let (_, unknown) = self.bound().find(|(_, node)| !is_known(node))?;
        let rules = Rules::resolve(self, topology).ok()?;
        // Where the slices fall depends on the nodes, so any member may share one with a pending member.
        if slices::depth_of_cut(topology, &rules).is_some() {
            return self.has_pending().then_some(unknown);
        }
        let anchor = |tie: Range<usize>| {
            let members = self.members.get(tie)?;
            let mut nodes = members.iter().filter_map(Member::node);
            let has_pending = members.iter().any(|member| member.state == MemberState::Pending);
            (has_pending && !nodes.clone().any(|node| is_known(node))).then(|| nodes.next())?
        };
        let stated = rules.hard.iter().filter(|rule| rule.depth > 0).flat_map(Rule::ties);
        let derived = derived::wanted(self, &rules).into_iter().flat_map(|(_, listed)| listed.ties.to_vec());
        stated.chain(derived).find_map(anchor)
    }
}
