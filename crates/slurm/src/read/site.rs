//! What changes only when Slurm is reconfigured: its settings, the partition and the topology.

use closeranks_engine::Millis;
use closeranks_fabric::{Fabric, read};

use super::fields::Fields;
use super::{gres, jobs, span};
use crate::{Error, Options, output};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Site {
    pub version: String,
    pub partition: String,
    pub is_up: bool,
    /// For one job.
    pub most_nodes: Option<u32>,
    /// `tree`, `block` or another, for the partition.
    pub plugin: String,
    /// As Slurm has it, or as the operator has given it. Empty if there is none.
    pub fabric: Fabric,
    /// It is Slurm's own tree, outside which and across whose roots Slurm runs nothing.
    pub is_binding: bool,
    pub counts_memory: bool,
    /// No two jobs share a node.
    pub is_exclusive: bool,
    /// For jobs that state none.
    pub cpus_per_gpu: u64,
    pub memory_per_gpu: u64,
    /// What a job gains in priority by waiting, and how long that takes.
    pub age: (u64, Millis),
    pub slurm_user: String,
    /// Those of squeue's that only some releases have.
    pub columns: Vec<&'static str>,
    /// What was assumed of the topology.
    pub notes: Vec<String>,
}

impl Site {
    pub fn read(options: &Options) -> Result<Site, Error> {
        let config = output("scontrol", &["show", "config"])?;
        let partitions = output("scontrol", &["-a", "-o", "show", "partitions"])?;
        let (mut site, named) = Site::parse(&config, &partitions, options.partition.as_deref())?;
        let shown = output("scontrol", &Vec::from_iter(["show", "topology"].into_iter().chain(named.as_deref())));
        // Without a plugin, some releases print nothing and some fail.
        let shown = shown.or_else(|error| if site.plugin == "tree" { Err(error) } else { Ok(String::new()) })?;
        let kinds = [("SwitchName=", "tree"), ("BlockName=", "block")];
        site.plugin = kinds.into_iter().find(|(key, _)| shown.contains(key)).map_or("flat", |kind| kind.1).into();
        if let Some(fabric) = &options.fabric {
            site.fabric = fabric.clone();
        } else if site.plugin != "flat" {
            let command = "scontrol show topology";
            let source = read::text(command, shown, &read::Options::default());
            let source = source.map_err(|why| Error::Unreadable { command, problem: why.to_string() })?;
            (site.fabric, site.notes) = (source.fabric.unwrap_or_default(), source.notes);
            site.is_binding = site.plugin == "tree";
        }
        site.columns = jobs::later_columns();
        Ok(site)
    }

    /// From `scontrol show config` and `show partitions`. Also returns the name of the partition's own topology.
    pub fn parse(config: &str, partitions: &str, wanted: Option<&str>) -> Result<(Site, Option<String>), Error> {
        let setting = |key: &str| {
            let mut values = config.lines().filter_map(|line| line.split_once('='));
            values.find(|(name, _)| name.trim() == key).map_or("", |(_, value)| value.trim())
        };
        let all = Vec::from_iter(Fields::records(partitions, "PartitionName="));
        let is_it = |it: &&Fields| wanted.map_or(it.text("Default") == "YES", |name| it.text("PartitionName") == name);
        let Some(own) = all.iter().find(is_it) else {
            let known = Vec::from_iter(all.iter().map(|it| it.text("PartitionName"))).join(", ");
            let what = wanted.map_or("default partition".into(), |name| format!("partition `{name}`"));
            return Err(Error::Setting(format!("Slurm has no {what}; name one of these with --partition: {known}")));
        };
        let selecting = Some(own.text("SelectTypeParameters")).filter(|own| !["", "NONE"].contains(own));
        let defaults = [own.text("JobDefaults"), setting("JobDefaults")];
        let default = |key: &str| defaults.iter().map(|list| gres::tracked(list, key)).find(|&n| n > 0).unwrap_or(0);
        let site = Site {
            version: setting("SLURM_VERSION").into(),
            partition: own.text("PartitionName").into(),
            is_up: ["UP", "DRAIN"].contains(&own.text("State")),
            most_nodes: own.text("MaxNodes").parse().ok(),
            plugin: setting("TopologyPlugin").trim_start_matches("topology/").into(),
            counts_memory: selecting.unwrap_or(setting("SelectTypeParameters")).contains("MEMORY"),
            is_exclusive: own.text("OverSubscribe") == "EXCLUSIVE"
                || ["NODE", "TOPO"].contains(&own.text("Exclusive"))
                || setting("SelectType").ends_with("linear"),
            cpus_per_gpu: default("DefCpuPerGPU"),
            memory_per_gpu: default("DefMemPerGPU").saturating_mul(1 << 20),
            age: (setting("PriorityWeightAge").parse().unwrap_or(0), span(setting("PriorityMaxAge")).unwrap_or(0)),
            slurm_user: setting("SlurmUser").split('(').next().unwrap_or_default().into(),
            ..Site::default()
        };
        Ok((site, Some(own.text("Topology")).filter(|name| !name.is_empty()).map(String::from)))
    }

    /// What its operator should know before any job is steered.
    pub fn warning(&self) -> Option<&'static str> {
        match &*self.plugin {
            "block" => Some(
                "Slurm's topology/block overrules a node list that spans more blocks than the job's size needs, and \
                 such jobs will be left to Slurm. Set TopologyPlugin=topology/tree with the file that `scontrol show \
                 topology | closeranks topology export -o topology.conf --tree --root` prints; or, from Slurm 25.05, \
                 give the partition a flat topology and closeranks the blocks with --fabric",
            ),
            _ if self.fabric.levels.is_empty() => {
                Some("Slurm has no topology, so all nodes look equally near; give closeranks one with --fabric")
            }
            _ => None,
        }
    }
}
