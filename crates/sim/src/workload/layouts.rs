//! Traces record no parallelism, so each job draws one from a mix that depends on its size.

use crate::random::{Purpose, Random};

/// How jobs of more than one pod get their layouts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Layouts {
    /// Each job draws one of the four below, with weights that depend on its size
    #[default]
    Mixed,
    /// Data parallelism alone
    Dp,
    /// Fully sharded data parallelism
    Fsdp,
    /// Tensor parallelism of up to 8, with a pipeline from 32 GPUs
    Tp,
    /// Expert parallelism of up to 64
    Ep,
}

const STYLES: [Layouts; 4] = [Layouts::Dp, Layouts::Fsdp, Layouts::Tp, Layouts::Ep];
/// For jobs of up to so many GPUs, the percentage of each of `STYLES`. An assumption: no public trace has layouts.
const MIX: [(u32, [usize; 4]); 3] = [(8, [60, 20, 20, 0]), (32, [35, 25, 25, 15]), (u32::MAX, [15, 20, 40, 25])];

impl Layouts {
    /// One job's layout. It depends only on the seed, the job's position in the trace and its size.
    pub(super) fn draw(self, seed: u64, position: usize, gpus: u32) -> Layouts {
        if self != Layouts::Mixed {
            return self;
        }
        let mut roll = Random::new(seed, Purpose::Layout, position).below(100);
        let weights = MIX.iter().find(|(most, _)| gpus <= *most).into_iter().flat_map(|(_, weights)| weights);
        let hit = |&(_, &weight): &(Layouts, &usize)| roll.checked_sub(weight).map(|rest| roll = rest).is_none();
        STYLES.into_iter().zip(weights).find(hit).map_or(Layouts::Dp, |(style, _)| style)
    }

    /// As the `parallelism` annotation would state it. Degrees are powers of two that divide the GPUs.
    pub(super) fn text(self, gpus: u32) -> String {
        let degree = |of: u32, most: u32| most.min(1 << of.trailing_zeros());
        let (tp, ep) = (degree(gpus, 8), degree(gpus, 64));
        let pp = degree(
            gpus / tp,
            if gpus >= 512 {
                8
            } else if gpus >= 128 {
                4
            } else {
                2
            },
        );
        match self {
            Layouts::Fsdp => format!("fsdp={gpus}"),
            Layouts::Tp if tp > 1 && pp > 1 && gpus >= 32 => format!("tp={tp},pp={pp},dp={}", gpus / tp / pp),
            Layouts::Tp if tp > 1 => format!("tp={tp},dp={}", gpus / tp),
            Layouts::Ep if ep > 1 => format!("dp={gpus},ep={ep}"),
            _ => format!("dp={gpus}"),
        }
    }
}
