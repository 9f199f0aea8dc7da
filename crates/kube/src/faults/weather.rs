//! The faults: what becomes of each request, how far watches and controllers lag, and what befalls the processes.

use fastrand::Rng;
use http::Method;

use super::cluster::Controller;
use super::network::Request;
use super::scenario::{Millis, SECOND, Scenario};

#[derive(Clone, Copy, Debug)]
pub enum Cut {
    End,
    Reset,
    Expire,
    /// The connection is dead, and gives no sign.
    Silence,
}

/// Numbers pick among the watches or the processes that there are by then.
#[derive(Clone, Copy, Debug)]
pub enum Blow {
    Watch(usize, Cut),
    Compact,
    Kill(usize),
    Terminate(usize),
    /// For so long, no request of that process arrives, or only none about the Lease.
    Isolate {
        pick: usize,
        lasts: Millis,
        only_lease: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Answer {
    True,
    Status(u16),
    Reset,
}

/// Both delays count from when the request was sent, so a write may land after its caller has given up.
#[derive(Clone, Copy, Debug)]
pub struct Fate {
    pub lands: Option<Millis>,
    pub answer: (Millis, Answer),
}

pub struct Weather {
    rng: Rng,
    /// Of 100 requests.
    mishaps: u32,
    /// The longest lag of pods, of Jobs and of the rest.
    lags: [Millis; 3],
    pub blows: Vec<(Millis, Blow)>,
    /// The process is killed as it sends the write of this number, counted from 0, and whether that write lands.
    pub fatal_write: Option<(usize, bool)>,
    /// No fault begins after this.
    pub clears_at: Millis,
    /// Whether a silent watch is left for the scheduler to notice, or ends when the weather clears.
    pub silence_lasts: bool,
}

impl Weather {
    pub fn fair(seed: u64, scenario: &Scenario) -> Weather {
        Weather {
            rng: Rng::with_seed(!seed),
            mishaps: 0,
            lags: [20; 3],
            blows: Vec::new(),
            fatal_write: None,
            clears_at: scenario.end() + 10 * SECOND,
            silence_lasts: false,
        }
    }

    pub fn foul(seed: u64, scenario: &Scenario) -> Weather {
        let mut weather = Weather::fair(seed, scenario);
        let rng = &mut weather.rng;
        weather.mishaps = [0, 3, 10, 30][rng.usize(..4)];
        weather.lags = [(); 3].map(|()| [20, 20, 500, 8 * SECOND][rng.usize(..4)]);
        weather.fatal_write = rng.bool().then(|| (rng.usize(..60), rng.bool()));
        weather.silence_lasts = rng.usize(..4) == 0;
        for _ in 0..rng.usize(..6) {
            let pick = rng.usize(..1000);
            let blow = match rng.usize(..10) {
                0 => Blow::Kill(pick),
                1 => Blow::Terminate(pick),
                2 => Blow::Compact,
                3 | 4 => Blow::Isolate { pick, lasts: rng.u64(..25 * SECOND), only_lease: rng.bool() },
                _ => Blow::Watch(pick, [Cut::End, Cut::Reset, Cut::Expire, Cut::Silence][rng.usize(..4)]),
            };
            weather.blows.push((rng.u64(..weather.clears_at), blow));
        }
        weather
    }

    pub fn killing_at(self, write: usize) -> Weather {
        Weather { fatal_write: Some((write, true)), ..self }
    }

    pub fn clear(&mut self) {
        (self.mishaps, self.lags, self.fatal_write) = (0, [20; 3], None);
    }

    pub fn fate(&mut self, request: &Request) -> Fate {
        let (rng, is_read) = (&mut self.rng, request.method == Method::GET);
        let (there, back) = (rng.u64(1..20), rng.u64(1..20));
        if rng.u32(..100) >= self.mishaps {
            return Fate { lands: Some(there), answer: (there + back, Answer::True) };
        }
        // The server gives up on a write when it was told to.
        let limit = request.parameter("timeout").and_then(|it| it.strip_suffix('s')?.parse().ok()).unwrap_or(3);
        let late = rng.u64(1..limit * SECOND);
        let (lands, answer) = match rng.usize(..if is_read { 5 } else { 8 }) {
            0 => (None, (there, Answer::Reset)),
            1 => (None, (there, Answer::Status(429))),
            2 => (None, (there, Answer::Status(500))),
            3 => (Some(late), (late + back, Answer::True)),
            4 => (Some(there), (there + late, Answer::True)),
            5 => (Some(there), (there + back, Answer::Reset)),
            6 => (Some(late), (there, if rng.bool() { Answer::Reset } else { Answer::Status(504) })),
            _ => (rng.bool().then_some(late), (20 * SECOND, Answer::Reset)),
        };
        Fate { lands, answer }
    }

    pub fn lag(&mut self, kind: &str) -> Millis {
        let longest = self.lags[["pods", "jobs"].iter().position(|it| *it == kind).unwrap_or(2)];
        self.rng.u64(1..longest)
    }

    pub fn reaction(&mut self, controller: Controller) -> Millis {
        let longest = match controller {
            Controller::Job(_) if self.rng.usize(..10) > 0 => 100,
            _ => 3 * SECOND,
        };
        self.rng.u64(1..longest)
    }

    pub fn downtime(&mut self) -> Millis {
        self.rng.u64(1..2 * SECOND)
    }
}
