//! The levels that a cluster's network is described by.

use closeranks_cost::{Constants, Fabric, Gpu, Network, Tier};

use super::{Labels, Name};

/// The narrowest level, which every topology has without listing it.
pub const HOST: &str = "host";
/// Another name for [`HOST`].
pub const HOST_LABEL: &str = "kubernetes.io/hostname";
/// A label that no cluster allows. It lists, with commas, the node's labels that are not to be believed.
pub const IN_DOUBT: &str = "#in-doubt";
pub const MAX_LEVELS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Nvlink,
    Network,
    /// A network whose collectives slow down as they span more nodes.
    Efa,
}

/// What a site knows of the links inside a level's domains. The cost model has a default for each.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    /// For each GPU, in each direction.
    pub bandwidth_gb_s: Option<f64>,
    /// One way.
    pub latency_us: Option<f64>,
    pub oversubscription: Option<f64>,
    pub efficiency: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Level {
    pub name: Name,
    pub label: Name,
    /// Required of every gang that names no required level of its own.
    pub required: bool,
    pub link: Link,
    pub figures: Figures,
    /// The most healthy nodes of each domain that hold GPU work which is not opportunistic. The rest are spares.
    pub slice_nodes: Option<u32>,
}

impl Level {
    pub fn new(name: impl Into<Name>, label: impl Into<Name>) -> Self {
        Level {
            name: name.into(),
            label: label.into(),
            required: false,
            link: Link::Network,
            figures: Figures::default(),
            slice_nodes: None,
        }
    }

    /// The name of a node's domain at this level. An empty label names none, nor does one in doubt.
    pub fn value<'a>(&self, labels: &'a Labels) -> Option<&'a Name> {
        labels.get(&self.label).filter(|value| !value.is_empty() && !self.is_doubted(labels))
    }

    pub(crate) fn is_doubted(&self, labels: &Labels) -> bool {
        labels.get(IN_DOUBT).is_some_and(|doubted| doubted.split(',').any(|label| *label == *self.label))
    }

    /// Whether its domains are regions or zones.
    pub fn is_geography(&self) -> bool {
        ["region", "zone"].iter().any(|word| self.label.ends_with(word) || *self.name == **word)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TopologyError {
    #[error("it has {0} levels, and at most {MAX_LEVELS} are allowed")]
    TooManyLevels(usize),
    #[error("`{0}` names two levels")]
    Repeated(Name),
    #[error("level {0} has an empty name or node label")]
    Unnamed(usize),
    #[error("`{HOST_LABEL}` is the narrowest level, so it must come last")]
    HostNotLast,
    #[error("the name `{HOST}` is kept for the level of `{HOST_LABEL}`, which is always implied")]
    HostNameTaken,
    #[error("`{0}` and `{1}` both have slices, and only one level may")]
    TwoSliced(Name, Name),
    #[error("a slice of `{0}` must be 1 node or more, on a level above the host")]
    BadSlice(Name),
}

/// Levels from the widest to the narrowest.
///
/// A level's *depth* is its position from 1. Depth 0 is the whole cluster, and the host follows the last listed level.
#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    levels: Vec<Level>,
    host: Level,
    /// Of the links between the widest level's domains.
    cluster: Figures,
}

impl Topology {
    /// A last level on [`HOST_LABEL`] describes the implied host level; it adds none.
    pub fn new(mut levels: Vec<Level>) -> Result<Self, TopologyError> {
        if levels.len() > MAX_LEVELS {
            return Err(TopologyError::TooManyLevels(levels.len()));
        }
        for (at, level) in levels.iter().enumerate() {
            if level.name.is_empty() || level.label.is_empty() {
                return Err(TopologyError::Unnamed(at + 1));
            }
            let taken = |word: &Name| levels[..at].iter().any(|other| other.name == *word || other.label == *word);
            if let Some(word) = [&level.name, &level.label].into_iter().find(|word| taken(word)) {
                return Err(TopologyError::Repeated(word.clone()));
            }
        }
        let mut sliced = levels.iter().filter(|level| level.slice_nodes.is_some());
        match (sliced.next(), sliced.next()) {
            (Some(one), Some(other)) => return Err(TopologyError::TwoSliced(one.name.clone(), other.name.clone())),
            (Some(level), _) if level.slice_nodes == Some(0) || &*level.label == HOST_LABEL => {
                return Err(TopologyError::BadSlice(level.name.clone()));
            }
            _ => {}
        }
        let host = levels.pop_if(|level| &*level.label == HOST_LABEL).unwrap_or_else(|| Level::new(HOST, HOST_LABEL));
        if levels.iter().any(|level| &*level.label == HOST_LABEL) {
            return Err(TopologyError::HostNotLast);
        }
        if levels.iter().any(|level| &*level.name == HOST) {
            return Err(TopologyError::HostNameTaken);
        }
        Ok(Topology { levels, host, cluster: Figures::default() })
    }

    pub fn with_cluster_figures(self, cluster: Figures) -> Self {
        Topology { cluster, ..self }
    }

    /// The levels above the host.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The depth of the level that has slices, and the nodes of one.
    pub fn slices(&self) -> Option<(usize, u32)> {
        (1..).zip(&self.levels).find_map(|(depth, level)| Some((depth, level.slice_nodes?)))
    }

    pub fn host_depth(&self) -> usize {
        self.levels.len() + 1
    }

    /// The depth of the level with this name or node label.
    pub fn depth_of(&self, word: &str) -> Option<usize> {
        let found = self.with_host().position(|level| *level.name == *word || *level.label == *word);
        found.map(|at| at + 1).or((word == HOST).then(|| self.host_depth()))
    }

    pub fn level_name(&self, depth: usize) -> &str {
        match depth {
            0 => "cluster",
            _ => self.levels.get(depth - 1).map_or(HOST, |level| &level.name),
        }
    }

    /// The depth required of gangs that name no required level, or 0.
    pub fn default_required(&self) -> usize {
        self.with_host().enumerate().filter(|(_, level)| level.required).last().map_or(0, |(at, _)| at + 1)
    }

    /// These levels as the cost model sees them, under a first tier for the whole cluster.
    pub fn fabric(&self, gpu: Gpu) -> Fabric {
        self.fabric_with(gpu, Constants::FITTED)
    }

    pub fn fabric_with(&self, gpu: Gpu, constants: Constants) -> Fabric {
        let tier = |name: &str, nvlink: bool, figures: Figures| {
            let Figures { bandwidth_gb_s, latency_us, oversubscription, efficiency } = figures;
            Tier { name: name.to_owned(), nvlink, bandwidth_gb_s, latency_us, oversubscription, efficiency }
        };
        let levels = self.with_host().map(|level| {
            // The model knows that regions and zones are far apart by those names, whatever a site calls them.
            let name = level.label.strip_prefix("topology.kubernetes.io/").unwrap_or(&level.name);
            tier(if &*level.label == HOST_LABEL { HOST } else { name }, level.link == Link::Nvlink, level.figures)
        });
        let tiers = [tier(self.level_name(0), false, self.cluster)].into_iter().chain(levels).collect();
        let network = if self.levels.iter().any(|level| level.link == Link::Efa) {
            Network::Congested
        } else {
            Network::Dedicated
        };
        Fabric::with(gpu, tiers, network, constants)
    }

    /// Every word that [`depth_of`](Self::depth_of) knows.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.with_host().flat_map(|level| [&*level.name, &*level.label]).chain([HOST])
    }

    fn with_host(&self) -> impl Iterator<Item = &Level> {
        self.levels.iter().chain([&self.host])
    }
}

impl Default for Topology {
    /// Hosts, and nothing above them.
    fn default() -> Self {
        Topology { levels: Vec::new(), host: Level::new(HOST, HOST_LABEL), cluster: Figures::default() }
    }
}
