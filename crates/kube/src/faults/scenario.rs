//! What a seed's cluster has, and what its users and its hardware do to it.

use fastrand::Rng;

/// Since the seed began.
pub type Millis = u64;

pub const SECOND: Millis = 1000;
pub const NODE_GPUS: u32 = 8;
pub const RACKS_IN_BLOCK: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Rack,
    Block,
}

/// An Indexed Job.
#[derive(Clone, Debug)]
pub struct Ask {
    pub pods: usize,
    /// The pods without which it cannot run.
    pub least: usize,
    pub gpus: u32,
    pub required: Option<Level>,
    /// So many consecutive pods share a rack. It divides `pods` and `least`.
    pub segment: usize,
    pub priority: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ailment {
    /// Its kubelet is silent.
    Down,
    /// A health checker's condition. Its kubelet works.
    Sick,
    Deleted,
}

#[derive(Clone, Debug)]
pub enum Happening {
    Submit(Ask),
    /// The job succeeds if it runs whole, and is deleted if not. Jobs are numbered as they are submitted.
    End(usize),
    Delete(usize),
    /// Another scheduler binds a pod, if the node has the room.
    Intrude {
        node: usize,
        gpus: u32,
    },
    /// Its pods there end.
    Withdraw(usize),
    Fail(usize, Ailment),
    Recover(usize),
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub racks: usize,
    pub nodes_in_rack: usize,
    /// In order of time.
    pub script: Vec<(Millis, Happening)>,
    /// Schedulers that share a Lease. With 0 there is one, and no Lease.
    pub candidates: usize,
}

impl Scenario {
    pub fn generate(seed: u64) -> Scenario {
        let rng = &mut Rng::with_seed(seed);
        let (racks, nodes_in_rack) = (rng.usize(2..=4), rng.usize(2..=4));
        let (nodes, span) = (racks * nodes_in_rack, [5, 20, 40][rng.usize(..3)] * SECOND);
        let mut script = Vec::new();
        for _ in 0..rng.usize(..3) {
            let (node, at) = (rng.usize(..nodes), if rng.bool() { 0 } else { rng.u64(..span) });
            script.push((at, Happening::Intrude { node, gpus: [2, 4, 8][rng.usize(..3)] }));
            script.extend(rng.bool().then(|| (at + rng.u64(..span), Happening::Withdraw(node))));
        }

        // Enough is asked for that some job must wait or preempt.
        let (mut asks, mut gpus) = (Vec::new(), 0);
        while gpus <= nodes as u32 * NODE_GPUS && asks.len() < 6 {
            let ask = Ask::generate(rng, nodes_in_rack);
            gpus += ask.pods as u32 * ask.gpus;
            asks.push((rng.u64(..span), ask));
        }
        asks.sort_by_key(|(at, _)| *at);
        let last = asks.len() - 1;
        for (job, (at, mut ask)) in asks.into_iter().enumerate() {
            ask.priority += if job == last { 100 } else { 0 };
            script.push((at, Happening::Submit(ask)));
            let end = [Happening::End(job), Happening::Delete(job)].into_iter().nth(rng.usize(..7));
            script.extend(end.map(|end| (at + rng.u64(..span), end)));
        }

        // With three the scheduler would hold still.
        for _ in 0..rng.usize(..=2) {
            let (node, at) = (rng.usize(..nodes), rng.u64(..span + 5 * SECOND));
            let ailment = [Ailment::Down, Ailment::Sick, Ailment::Deleted][rng.usize(..3)];
            script.push((at, Happening::Fail(node, ailment)));
            script.extend(rng.bool().then(|| (at + rng.u64(..20 * SECOND), Happening::Recover(node))));
        }
        script.sort_by_key(|(at, _)| *at);
        Scenario { racks, nodes_in_rack, script, candidates: [0, 0, 0, 0, 1, 2][rng.usize(..6)] }
    }

    /// With time after each happening for all that follows from it, a restart included.
    pub fn spaced(mut self) -> Scenario {
        let gap = if self.candidates > 0 { 35 * SECOND } else { 15 * SECOND };
        self.script.iter_mut().zip(0..).for_each(|((at, _), turn)| *at = turn * gap);
        self
    }

    pub fn end(&self) -> Millis {
        self.script.last().map_or(0, |(at, _)| *at)
    }
}

impl Ask {
    fn generate(rng: &mut Rng, nodes_in_rack: usize) -> Ask {
        let required = [None, Some(Level::Rack), Some(Level::Block)][rng.usize(..3)];
        let most = if required == Some(Level::Rack) { nodes_in_rack } else { nodes_in_rack + 2 };
        let segment = if required == Some(Level::Rack) { 1 } else { rng.usize(1..=2) };
        let segments = rng.usize(1..=most / segment);
        let least = if rng.usize(..5) == 0 { rng.usize(1..=segments) } else { segments };
        Ask {
            pods: segments * segment,
            least: least * segment,
            gpus: [4, 8, 8][rng.usize(..3)],
            required,
            segment,
            priority: rng.i32(0..3) * 10,
        }
    }
}
