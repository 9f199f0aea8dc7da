//! The faults: what becomes of each request, how far watches and controllers lag, and what befalls the processes.

use fastrand::Rng;
use http::Method;

use super::cluster::Controller;
use super::network::Request;
use super::scenario::{Millis, SECOND, Scenario};

/// The writes that matter most, by a part of their paths.
const WRITES: [&str; 4] = ["/binding", "/jobs/", "/eviction", "/reservations/"];

#[derive(Clone, Copy, Debug)]
pub enum Cut {
    End,
    Reset,
    Expire,
    /// The connection is dead, and gives no sign.
    Silence,
}

/// Numbers pick among the watches or the processes that there are by then. Most pick the leader, as 0 does.
#[derive(Clone, Copy, Debug)]
pub enum Blow {
    Watch(usize, Cut),
    Compact,
    Kill(usize),
    Terminate(usize),
    /// For so long, no request of that process arrives, or none about the Lease while its other writes straggle.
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

impl Fate {
    /// The caller is cut off at once, and the write lands at the last moment.
    pub fn straggling(request: &Request) -> Fate {
        Fate { lands: Some(time_limit(request) - 100), answer: (10, Answer::Reset) }
    }
}

/// The server gives up on a write when it was told to.
fn time_limit(request: &Request) -> Millis {
    request.parameter("timeout").and_then(|it| it.strip_suffix('s')?.parse().ok()).unwrap_or(3) * SECOND
}

pub struct Weather {
    rng: Rng,
    /// Of 100 requests.
    mishaps: u32,
    /// Half the writes with this in their path meet a mishap too.
    sore_spot: Option<&'static str>,
    /// The first write with this in its path straggles.
    pub straggler: Option<&'static str>,
    /// No write with this in its path arrives.
    pub dead_end: Option<&'static str>,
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
            sore_spot: None,
            straggler: None,
            dead_end: None,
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
        [weather.sore_spot, weather.straggler, weather.dead_end] =
            [6, 6, 24].map(|odds| WRITES.get(rng.usize(..odds)).copied());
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
        (self.sore_spot, self.straggler, self.dead_end) = (None, None, None);
    }

    pub fn fate(&mut self, request: &Request) -> Fate {
        let (rng, is_read) = (&mut self.rng, request.method == Method::GET);
        let (there, back) = (rng.u64(1..20), rng.u64(1..20));
        let is_about =
            |part: &str| !is_read && request.uri.path().contains(part) && request.parameter("dryRun").is_none();
        if self.straggler.take_if(|part| is_about(part)).is_some() {
            return Fate::straggling(request);
        } else if self.dead_end.is_some_and(is_about) {
            return Fate { lands: None, answer: (there, Answer::Status(503)) };
        }
        if rng.u32(..100) >= if self.sore_spot.is_some_and(is_about) { 50 } else { self.mishaps } {
            return Fate { lands: Some(there), answer: (there + back, Answer::True) };
        }
        let late = rng.u64(1..time_limit(request));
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
