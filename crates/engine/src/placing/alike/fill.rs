//! Dividing a share where compactness was not asked for.

use super::{Placer, Scene, Share};

impl Placer<'_> {
    /// Gives the share to the domains of the next level of segments, or to hosts, filling the smallest gaps first.
    pub(super) fn fill(&mut self, share: Share) -> Vec<Share> {
        let (Scene { tree, table, .. }, run) = (self.scene, self.run);
        let ends_segments = |&depth: &usize| run.granule(depth) != run.granule(depth + 1);
        let depth = (tree.depth(share.domain) + 1..tree.host_depth()).find(ends_segments).unwrap_or(tree.host_depth());
        let mut gaps = tree.descendants(share.domain, depth, |domain| table.row(domain).fit > 0);
        gaps.sort_by(|&a, &b| table.harm_order(tree, a, b, run.granule(depth)));
        let mut gaps: Vec<_> = gaps.into_iter().map(|domain| (domain, self.capacity.of(domain))).collect();

        let mut tail = None;
        if share.tail && run.remainder(depth) > 0 {
            let total: u64 = gaps.iter().map(|(_, room)| u64::from(room.plain)).sum();
            tail = gaps.iter().position(|(_, room)| {
                room.tail > 0 && total - u64::from(room.plain) + u64::from(room.tail) >= share.pods.into()
            });
        }
        if let Some(at) = tail {
            gaps[..=at].rotate_right(1);
        }

        let (mut shares, mut left) = (Vec::new(), share.pods);
        for (at, (domain, room)) in gaps.into_iter().enumerate() {
            let tail = at == 0 && tail.is_some();
            let pods = room.with(tail).min(left);
            shares.extend((pods > 0).then_some(Share { domain, pods, tail }));
            left -= pods;
        }
        shares
    }
}
