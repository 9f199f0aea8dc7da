//! The network between GPUs, as a list of tiers.

use crate::{Constants, Gpu, words};

/// NCCL's estimate of one low-latency ring step, against `Constants::hop_us` for the network.
const NVLINK_HOP_US: f64 = 0.6;
const SWITCH_TIER_US: f64 = 1.5;
/// A site names a level because crossing it costs something, so the tiers above the first are taken to taper.
const UPPER_OVERSUBSCRIPTION: f64 = 2.0;
/// 100 Gb/s.
const FAR_GB_S: f64 = 12.5;
const BETWEEN_ZONES_US: f64 = 500.0;
const BETWEEN_REGIONS_US: f64 = 75_000.0;

/// Describes the traffic between two GPUs whose narrowest common domain is of this tier. `None` takes a default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tier {
    pub name: String,
    pub nvlink: bool,
    /// Per GPU and per direction.
    pub bandwidth_gb_s: Option<f64>,
    /// One way.
    pub latency_us: Option<f64>,
    pub oversubscription: Option<f64>,
    /// The share of the bandwidth that large messages reach.
    pub efficiency: Option<f64>,
}

impl Tier {
    pub fn named(name: impl Into<String>) -> Tier {
        Tier { name: name.into(), ..Tier::default() }
    }

    /// The tier with the figures in a list such as `bandwidth=25,latency=5us`.
    pub fn with(mut self, figures: &str) -> Result<Tier, String> {
        for (key, text) in words::pairs(figures)? {
            let number = |least: f64, most: f64, what: &str| {
                let number = text.parse().ok().filter(|number| (least..=most).contains(number));
                number.map(Some).ok_or_else(|| format!("{key} must be {what}, not {text:?}"))
            };
            match key.as_str() {
                "bandwidth" => self.bandwidth_gb_s = number(1e-6, 1e6, "a number of GB/s for each GPU, such as 50")?,
                "oversubscription" => self.oversubscription = number(1.0, 1e6, "a number from 1, such as 4")?,
                "efficiency" => self.efficiency = number(1e-6, 1.0, "above 0 and at most 1")?,
                "latency" => self.latency_us = Some(microseconds(&text)?),
                "link" => self.nvlink = words::choose("link", &text, &[("nvlink", true), ("network", false)])?,
                "" => return Err(format!("{text:?} is not of the form key=value, such as bandwidth=50")),
                _ => {
                    return Err(words::unknown(
                        "key",
                        &key,
                        ["bandwidth", "latency", "oversubscription", "efficiency", "link"],
                    ));
                }
            }
        }
        Ok(self)
    }
}

/// A tier with every figure settled.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub name: String,
    pub nvlink: bool,
    pub bandwidth_gb_s: f64,
    pub latency_us: f64,
    pub oversubscription: f64,
    pub efficiency: f64,
    /// See `Constants::congestion`; zero where the rate does not fall with a group's size.
    pub congestion: f64,
}

/// How the network behaves under large groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Network {
    /// Collectives keep their rate at any size, as on a dedicated InfiniBand or RoCE fabric.
    #[default]
    Dedicated,
    /// Collectives slow down as they span more nodes, as measured on a shared EFA cluster.
    Congested,
}

impl Network {
    /// A kind of network by its usual name.
    pub fn parse(name: &str) -> Result<Network, String> {
        let dedicated =
            ["dedicated", "ib", "infiniband", "roce", "ethernet", "slingshot", "omnipath", "tcpx", "tcpxo", "nvlink"];
        let dedicated = dedicated.map(|name| (name, Network::Dedicated));
        let congested = ["congested", "efa"].map(|name| (name, Network::Congested));
        words::choose("network", name, &[&dedicated[..], &congested[..]].concat())
    }
}

/// The GPUs and the tiers between them, widest first: the whole cluster, and last the host.
#[derive(Clone, Debug, PartialEq)]
pub struct Fabric {
    pub(crate) gpu: Gpu,
    pub(crate) links: Vec<Link>,
    pub(crate) constants: Constants,
}

impl Fabric {
    pub fn new(gpu: Gpu, tiers: Vec<Tier>) -> Fabric {
        Fabric::with(gpu, tiers, Network::Dedicated, Constants::FITTED)
    }

    /// Figures that make no sense, such as a bandwidth of zero, count as unset.
    pub fn with(mut gpu: Gpu, mut tiers: Vec<Tier>, network: Network, constants: Constants) -> Fabric {
        let usual = Gpu::default();
        for (figure, usual) in [
            (&mut gpu.tflops, usual.tflops),
            (&mut gpu.matmul_share, usual.matmul_share),
            (&mut gpu.memory_gb, usual.memory_gb),
            (&mut gpu.memory_gb_s, usual.memory_gb_s),
            (&mut gpu.nvlink_gb_s, usual.nvlink_gb_s),
            (&mut gpu.nic_gb_s, usual.nic_gb_s),
        ] {
            *figure = positive(Some(*figure)).unwrap_or(usual);
        }
        if tiers.is_empty() {
            tiers.push(Tier::named("cluster"));
        }
        if tiers.len() == 1 {
            tiers.push(Tier::named("host"));
        }
        // An NVLink domain is NVLink throughout, whatever narrower levels it has.
        let first_nvlink = tiers.iter().position(|tier| tier.nvlink).unwrap_or(tiers.len() - 1);
        let links = tiers.iter().enumerate().map(|(at, tier)| {
            let nvlink = at >= first_nvlink;
            let default = if nvlink {
                Link {
                    name: tier.name.clone(),
                    nvlink,
                    bandwidth_gb_s: gpu.nvlink_gb_s,
                    latency_us: NVLINK_HOP_US.min(constants.hop_us),
                    oversubscription: 1.0,
                    efficiency: constants.nvlink_efficiency,
                    congestion: 0.0,
                }
            } else {
                network_default(&gpu, &tiers[at..=first_nvlink], network, &constants)
            };
            Link {
                bandwidth_gb_s: positive(tier.bandwidth_gb_s).unwrap_or(default.bandwidth_gb_s),
                latency_us: tier.latency_us.filter(|us| *us >= 0.0).map_or(default.latency_us, |us| us.min(1e12)),
                oversubscription: positive(tier.oversubscription).unwrap_or(default.oversubscription).max(1.0),
                efficiency: positive(tier.efficiency).unwrap_or(default.efficiency).min(1.0),
                ..default
            }
        });
        let mut links: Vec<Link> = links.collect();
        // Traffic that climbs through a slow tier is no faster above it.
        for at in (1..first_nvlink).rev() {
            let (below, tier) = (links[at].clone(), &tiers[at - 1]);
            let link = &mut links[at - 1];
            if positive(tier.bandwidth_gb_s).is_none() {
                link.bandwidth_gb_s =
                    below.bandwidth_gb_s.min(far_latency_us(&tiers[at - 1..]).map_or(f64::MAX, |_| FAR_GB_S));
            }
            if positive(tier.bandwidth_gb_s).is_none() && positive(tier.oversubscription).is_none() {
                let as_below = link.bandwidth_gb_s / below.bandwidth_gb_s * below.oversubscription;
                link.oversubscription = link.oversubscription.max(as_below);
            }
            if positive(tier.efficiency).is_none() {
                link.efficiency = below.efficiency;
            }
            if tier.latency_us.is_none() {
                link.latency_us = link.latency_us.max(below.latency_us + SWITCH_TIER_US.min(constants.hop_us));
            }
        }
        Fabric { gpu, links, constants }
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// The tiers with their defaults filled in.
    pub fn links(&self) -> &[Link] {
        &self.links
    }
}

/// The default for the first of `tiers`, whose last is the widest NVLink tier.
fn network_default(gpu: &Gpu, tiers: &[Tier], network: Network, constants: &Constants) -> Link {
    let far = far_latency_us(tiers);
    let tapers =
        tiers.len() > 2 && far.is_none() && positive(tiers[0].bandwidth_gb_s).is_none() && !constants.is_textbook();
    Link {
        name: tiers[0].name.clone(),
        nvlink: false,
        bandwidth_gb_s: if far.is_some() { gpu.nic_gb_s.min(FAR_GB_S) } else { gpu.nic_gb_s },
        latency_us: far.unwrap_or(constants.hop_us),
        oversubscription: if tapers { UPPER_OVERSUBSCRIPTION } else { 1.0 },
        efficiency: constants.network_efficiency,
        congestion: if network == Network::Congested { constants.congestion } else { 0.0 },
    }
}

/// A tier carries the traffic between the domains of the next one, so their names say how far it goes.
fn far_latency_us(tiers: &[Tier]) -> Option<f64> {
    let called = |at: usize, word: &str| tiers.get(at).is_some_and(|tier| tier.name.to_lowercase().contains(word));
    if called(1, "region") {
        Some(BETWEEN_REGIONS_US)
    } else {
        (called(1, "zone") || called(1, "datacenter")).then_some(BETWEEN_ZONES_US)
    }
}

/// Bounded on both sides, so that no quotient of figures is infinite.
fn positive(figure: Option<f64>) -> Option<f64> {
    figure.filter(|figure| *figure > 0.0).map(|figure| figure.clamp(1e-9, 1e12))
}

fn microseconds(text: &str) -> Result<f64, String> {
    let units = [("ns", 1e-3), ("us", 1.0), ("µs", 1.0), ("ms", 1e3), ("s", 1e6)];
    let read = units.iter().find_map(|(unit, us)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * us));
    let read = read.filter(|us| (0.0..=1e9).contains(us));
    read.ok_or_else(|| format!("latency must be a duration such as 5us or 75ms, not {text:?}"))
}
