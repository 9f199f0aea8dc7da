//! What using a domain costs, as one number that can be summed.
//!
//! From the highest bits down it holds the domains used at each level, widest first; then the whole domains broken;
//! then the free accelerators in the domains used. Each field is wide enough never to carry into the next, so comparing
//! two sums compares those criteria in that order.

use super::table::Row;
use crate::MAX_LEVELS;
use crate::fleet::Tree;

pub(super) type Cost = u128;

const ROOM_BITS: u32 = 28;
const HARM_BITS: u32 = ROOM_BITS + 21;
/// More room than this in one domain counts as this much.
const MOST_ROOM: u32 = 1 << 20;

pub(super) struct Weights {
    by_depth: [Cost; MAX_LEVELS + 2],
    /// Domains deeper than this are not counted.
    pub preferred: usize,
}

impl Weights {
    /// With 100,000 pods, 4 to 16 levels find room in the number, depending on how many domains the wide ones have.
    /// Narrower levels are then filled like those below the preferred one.
    pub fn new(tree: &Tree, pods: usize, preferred: usize) -> Self {
        let (mut weights, mut shift) = (Weights { by_depth: [0; MAX_LEVELS + 2], preferred: 0 }, Cost::BITS - 1);
        for depth in 1..=preferred {
            let bits = usize::BITS - pods.min(tree.width(depth)).max(1).leading_zeros();
            if shift < HARM_BITS + bits {
                break;
            }
            shift -= bits;
            (weights.by_depth[depth], weights.preferred) = (1 << shift, depth);
        }
        weights
    }

    /// Of one more domain at `depth`, harm aside.
    pub fn spread(&self, depth: usize) -> Cost {
        self.by_depth[depth]
    }

    pub fn of_domain(&self, depth: usize, row: &Row) -> Cost {
        self.spread(depth) + (Cost::from(row.is_whole()) << ROOM_BITS) + Cost::from(row.room.min(MOST_ROOM))
    }
}

pub(super) fn without_harm(cost: Cost) -> Cost {
    cost >> HARM_BITS << HARM_BITS
}
