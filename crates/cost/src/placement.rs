//! Where a job's ranks are.

/// Hosts beyond this many are left out of a packed placement, which bounds its memory.
const MOST_PACKED_HOSTS: usize = 1 << 18;

/// The job's GPUs in rank order, as runs on one host each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    /// The rank after the last of each run.
    pub(crate) ends: Vec<u64>,
    /// `depth` domain ids for each run.
    paths: Vec<u32>,
    depth: usize,
}

impl Placement {
    /// Appends `gpus` consecutive ranks on one host. `path` has a domain id for each tier after the cluster, widest
    /// first and the host last. Ids are unique within a tier.
    pub fn push(&mut self, gpus: u32, path: &[u32]) {
        if gpus == 0 {
            return;
        }
        if self.ends.is_empty() {
            self.depth = path.len();
        }
        let end = self.gpus().saturating_add(gpus.into());
        match self.ends.last_mut() {
            Some(last) if self.paths[self.paths.len() - self.depth..] == *path => *last = end,
            _ => {
                self.ends.push(end);
                // Paths are aligned at the host, so one of another length still names the right host.
                let id = |from_host: usize| path.len().checked_sub(from_host + 1).map_or(0, |at| path[at]);
                self.paths.extend((0..self.depth).rev().map(id));
            }
        }
    }

    /// Ranks in order into domains that hold `sizes` GPUs, one size for each tier after the cluster.
    pub fn packed(gpus: u64, sizes: &[u64]) -> Placement {
        let mut placement = Placement::default();
        let mut path = vec![0; sizes.len()];
        let mut used = vec![0; sizes.len()];
        for _ in 0..MOST_PACKED_HOSTS {
            let room = sizes.iter().zip(&used).map(|(size, used)| size.max(&1) - used);
            let take = room.fold(gpus - placement.gpus(), u64::min).min(u32::MAX.into());
            if take == 0 {
                break;
            }
            placement.push(take as u32, &path);
            let mut full = false;
            for ((size, used), id) in sizes.iter().zip(&mut used).zip(&mut path) {
                *used += take;
                full |= *used >= *size;
                if full {
                    (*used, *id) = (0, *id + 1);
                }
            }
        }
        placement
    }

    pub fn gpus(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// The domain that holds a run, `above_host` tiers above its host.
    pub(crate) fn domain(&self, run: usize, above_host: usize) -> u32 {
        if above_host < self.depth { self.paths[(run + 1) * self.depth - 1 - above_host] } else { 0 }
    }
}
