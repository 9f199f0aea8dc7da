//! The bus bandwidth that a benchmark should show on a placement.

use super::{Benchmark, Collective, Row, TRAINING_BYTES};
use crate::collective::Pricer;
use crate::layout::Axis;
use crate::{Constants, Fabric, Operation, Placement};

impl Benchmark {
    /// A benchmark has the links to itself and sends large messages, so it comes nearer to their rate than training does.
    pub const CONSTANTS: Constants =
        Constants { nvlink_efficiency: 0.78, network_efficiency: 0.85, ..Constants::FITTED };

    /// The rows that have a size and a time.
    pub(super) fn timed_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.bytes > 0.0 && row.time_us > 0.0)
    }

    /// The row with the highest bus bandwidth.
    pub fn peak_row(&self) -> Option<Row> {
        self.timed_rows().max_by(|a, b| a.bus_gb_s.total_cmp(&b.bus_gb_s)).copied()
    }

    /// The row whose size is nearest to that of a training step's messages, to which the model's efficiencies are fitted.
    pub fn typical_row(&self) -> Option<Row> {
        let distance = |row: &&Row| (row.bytes / TRAINING_BYTES).ln().abs();
        self.timed_rows().min_by(|a, b| distance(a).total_cmp(&distance(b))).copied()
    }

    /// In GB/s, for messages of that size.
    pub fn expected_bus_gb_s(&self, bytes: f64, fabric: &Fabric, placement: &Placement) -> f64 {
        let operation = match self.collective {
            Collective::AllReduce => Operation::AllReduce,
            Collective::Gather => Operation::Gather,
            Collective::AllToAll => Operation::AllToAll { copies: 1 },
            Collective::Send => Operation::Send,
        };
        let cost = Pricer::new(fabric, placement).price(operation, Axis { stride: 1, count: placement.gpus() }, bytes);
        cost.bytes / cost.seconds().max(f64::MIN_POSITIVE) / 1e9
    }
}

impl Collective {
    pub fn name(self) -> &'static str {
        match self {
            Collective::AllReduce => "all-reduce",
            Collective::Gather => "all-gather or reduce-scatter",
            Collective::AllToAll => "all-to-all",
            Collective::Send => "send and receive",
        }
    }
}
