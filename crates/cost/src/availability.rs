//! How many nodes are usable when a job's slices must each fit in one rack and nodes are down at random.
//!
//! Each node is down independently, and so is each whole rack. The cluster is taken to be empty, so these figures are
//! a ceiling that fragmentation only lowers. `docs/capacity.md` has the formulas.

use std::f64::consts::TAU;

/// Bounds on a [`Fleet`], which keep every answer quick.
pub const MOST_NODES: u64 = 10_000_000;
pub const LARGEST_RACK: u32 = 4096;

/// Above the rounding error of a sum of chances, so that a confidence which is met exactly counts as met.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Debug)]
pub struct Fleet {
    racks: u32,
    /// The chance that a rack has this many healthy nodes, from 0 to its size.
    healthy: Vec<f64>,
}

impl Fleet {
    /// `unavailable` is the chance that a node is down, and `rack_outage` that a whole rack is. None if either is not
    /// from 0 to 1, or the fleet is empty or beyond [`MOST_NODES`] or [`LARGEST_RACK`].
    pub fn new(racks: u32, rack_size: u32, unavailable: f64, rack_outage: f64) -> Option<Fleet> {
        let are_chances = [unavailable, rack_outage].iter().all(|chance| (0.0..=1.0).contains(chance));
        let nodes = u64::from(racks) * u64::from(rack_size);
        (are_chances && (1..=MOST_NODES).contains(&nodes) && rack_size <= LARGEST_RACK).then(|| {
            let mut healthy = binomial(rack_size as usize, unavailable);
            healthy.reverse();
            healthy.iter_mut().for_each(|chance| *chance *= 1.0 - rack_outage);
            healthy[0] += rack_outage;
            Fleet { racks, healthy }
        })
    }

    pub fn rack_size(&self) -> u32 {
        self.healthy.len() as u32 - 1
    }

    /// The mean over the fleet of something that each rack has according to its healthy nodes.
    fn total(&self, of_rack: impl Fn(u32) -> u32) -> f64 {
        let of_one: f64 = self.healthy.iter().zip(0..).map(|(chance, nodes)| chance * f64::from(of_rack(nodes))).sum();
        f64::from(self.racks) * of_one
    }

    pub fn healthy_nodes(&self) -> f64 {
        self.total(|healthy| healthy)
    }

    /// The mean count of nodes in whole slices of `size`.
    pub fn usable_nodes(&self, size: u32) -> f64 {
        self.total(|healthy| slices(healthy, size) * size)
    }

    /// The same when each rack is cut into whichever of `sizes` use most of it.
    pub fn usable_nodes_mixed(&self, sizes: &[u32]) -> f64 {
        let mut used = vec![0; self.healthy.len()];
        for healthy in 1..used.len() {
            let with = |&size: &u32| Some(used[healthy.checked_sub(size as usize)?] + size);
            used[healthy] = sizes.iter().filter_map(with).max().unwrap_or(0);
        }
        self.total(|healthy| used[healthy as usize])
    }

    /// Of `sizes`, the one with the most usable nodes; of equals, the largest.
    pub fn best_size(&self, sizes: impl IntoIterator<Item = u32>) -> Option<u32> {
        let usable: Vec<_> = sizes.into_iter().map(|size| (size, self.usable_nodes(size))).collect();
        let most = usable.iter().map(|&(_, nodes)| nodes).fold(0.0, f64::max);
        usable.into_iter().filter(|&(_, nodes)| nodes >= most * (1.0 - 1e-12)).map(|(size, _)| size).max()
    }

    /// With nothing down.
    pub fn most_slices(&self, size: u32) -> u32 {
        self.racks * slices(self.rack_size(), size)
    }

    /// The share of the time in which all of [`Fleet::most_slices`] exist.
    pub fn chance_of_all_slices(&self, size: u32) -> f64 {
        // From the chance of falling short, which keeps its digits when it is tiny.
        let short: f64 = self.healthy.iter().take((slices(self.rack_size(), size) * size) as usize).sum();
        (f64::from(self.racks) * (-short.min(1.0)).ln_1p()).exp()
    }

    /// Of the faults that hit a node in a slice, the share that find no spare in its rack, so that the slice must move.
    /// None where no slice ever exists.
    pub fn share_without_spare(&self, size: u32) -> Option<f64> {
        let usable = self.usable_nodes(size);
        (usable > 0.0).then(|| self.total(|healthy| if healthy.is_multiple_of(size) { healthy } else { 0 }) / usable)
    }

    /// The most slices that exist for at least `confidence` of the time.
    ///
    /// The fleet's count is a sum of independent racks, so its distribution is the inverse transform of one rack's
    /// transform to the power of `racks`. That is exact, and costs O(w log w) for the w counts that can occur.
    pub fn slices_counted_on(&self, size: u32, confidence: f64) -> u32 {
        let (racks, most) = (f64::from(self.racks), self.most_slices(size));
        let step = f64::from(slices(self.rack_size(), size));
        let mean = self.total(|healthy| slices(healthy, size));
        let variance = (self.total(|healthy| slices(healthy, size).pow(2)) - mean * mean / racks).max(0.0);
        // By Bernstein's inequality, counts further from the mean have a chance below 1e-13.
        let reach = 8.0 * variance.sqrt() + 22.0 * step;
        let (low, high) = ((mean - reach).max(0.0) as u32, ((mean + reach).ceil() as u32).min(most));

        let width = (high.saturating_sub(low) as usize + 1).next_power_of_two();
        let mut waves = vec![Complex(0.0, 0.0); width];
        for (chance, healthy) in self.healthy.iter().zip(0..) {
            waves[slices(healthy, size) as usize % width].0 += chance;
        }
        transform(&mut waves, -1.0);
        waves.iter_mut().for_each(|wave| *wave = wave.power(self.racks));
        transform(&mut waves, 1.0);

        let mut fewer = 0.0;
        let is_last_safe = |&count: &u32| {
            fewer += waves[count as usize % width].0 / width as f64;
            fewer > 1.0 - confidence + ROUNDING
        };
        (low..high).find(is_last_safe).unwrap_or(high)
    }
}

/// The least node unavailability at which the lead passes from one slice size to the other. None if it never does
/// below 50%, or the rack is beyond [`LARGEST_RACK`].
pub fn break_even(rack_size: u32, one: u32, other: u32) -> Option<f64> {
    let lead = |unavailable: f64| {
        let rack = Fleet::new(1, rack_size, unavailable, 0.0)?;
        let lead = rack.usable_nodes(one) - rack.usable_nodes(other);
        (lead.abs() > ROUNDING).then_some(lead > 0.0)
    };
    // Steps of 5%, from one in ten million.
    let grid = (0..=316).map(|step| 1e-7 * 1.05f64.powi(step));
    let mut leads = grid.filter_map(|unavailable| Some((unavailable, lead(unavailable)?)));
    let (mut low, first) = leads.next()?;
    let (mut high, _) = leads.find(|&(_, lead)| lead != first)?;
    for _ in 0..50 {
        let middle = (low + high) / 2.0;
        *(if lead(middle) == Some(first) { &mut low } else { &mut high }) = middle;
    }
    Some(high)
}

/// The share of the time that a node is down, from the mean times that it runs and that it is under repair.
pub fn unavailability(between_interruptions: f64, repair: f64) -> f64 {
    repair / (between_interruptions + repair)
}

/// The mean repair time that gives `unavailable`, in the unit of `between_interruptions`.
pub fn repair_time(between_interruptions: f64, unavailable: f64) -> f64 {
    between_interruptions * unavailable / (1.0 - unavailable)
}

fn slices(healthy: u32, size: u32) -> u32 {
    healthy.checked_div(size).unwrap_or(0)
}

/// The chance of each count of events in `trials`. It is built outward from the likeliest count, where starting from
/// `(1 - chance)^trials` would underflow in a large rack.
fn binomial(trials: usize, chance: f64) -> Vec<f64> {
    let likeliest = (((trials + 1) as f64 * chance) as usize).min(trials);
    let odds = chance / (1.0 - chance);
    let mut weights = vec![0.0; trials + 1];
    weights[likeliest] = 1.0;
    for count in likeliest..trials {
        weights[count + 1] = weights[count] * odds * (trials - count) as f64 / (count + 1) as f64;
    }
    for count in (0..likeliest).rev() {
        weights[count] = weights[count + 1] / odds * (count + 1) as f64 / (trials - count) as f64;
    }
    let sum: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / sum).collect()
}

#[derive(Clone, Copy)]
struct Complex(f64, f64);

impl Complex {
    fn polar(length: f64, angle: f64) -> Complex {
        Complex(length * angle.cos(), length * angle.sin())
    }

    fn power(self, exponent: u32) -> Complex {
        Complex::polar(self.0.hypot(self.1).powf(f64::from(exponent)), self.1.atan2(self.0) * f64::from(exponent))
    }
}

/// The fast Fourier transform, unscaled, of a power of two of values. `sign` is -1 forward and 1 back.
fn transform(values: &mut [Complex], sign: f64) {
    let count = values.len();
    if count < 2 {
        return;
    }
    for at in 0..count {
        let mirror = at.reverse_bits() >> (usize::BITS - count.ilog2());
        if at < mirror {
            values.swap(at, mirror);
        }
    }
    for half in (0..count.ilog2()).map(|level| 1usize << level) {
        let turns: Vec<_> =
            (0..half).map(|at| Complex::polar(1.0, sign * TAU * at as f64 / (2 * half) as f64)).collect();
        for block in values.chunks_exact_mut(2 * half) {
            let (evens, odds) = block.split_at_mut(half);
            for ((even, odd), turn) in evens.iter_mut().zip(odds).zip(&turns) {
                let turned = Complex(odd.0 * turn.0 - odd.1 * turn.1, odd.0 * turn.1 + odd.1 * turn.0);
                *odd = Complex(even.0 - turned.0, even.1 - turned.1);
                *even = Complex(even.0 + turned.0, even.1 + turned.1);
            }
        }
    }
}
