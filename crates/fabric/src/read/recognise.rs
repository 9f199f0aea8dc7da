//! Tells a format from its content, since file names lie and standard input has none.

use closeranks_documents::Error;

use super::{Format, Input, table};
use crate::clipped;

const LINES_EXAMINED: usize = 400;

pub(super) fn format(text: &str) -> Option<Format> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("DR path"));
    let first = lines.clone().find(|line| !line.starts_with('#') && *line != "---")?;
    if first.starts_with('<') {
        return text.contains("<nvidia_smi_log").then_some(Format::NvidiaSmiXml);
    } else if first.starts_with('{')
        || (first.starts_with('[') && !first[1..].starts_with(|c: char| c.is_ascii_digit()))
    {
        let keys = [
            ("\"apiVersion\"", Format::Kubernetes),
            ("\"Instances\"", Format::AwsInstanceTopology),
            ("\"NetworkNodes\"", Format::AwsInstanceTopology),
            ("\"lldp\"", Format::LldpJson),
            ("\"fabric\"", Format::Closeranks),
            ("\"host\"", Format::Closeranks),
            ("apiVersion", Format::Kubernetes),
            ("\"topology\"", Format::TopologyYaml),
            ("topology", Format::TopologyYaml),
        ];
        // The same words are also names of hosts, switches and formats.
        let has = |key: &str| {
            memchr::memmem::find_iter(text.as_bytes(), key).any(|at| {
                text[at + key.len()..].trim_start().starts_with(':') && text[..at].trim_end().ends_with(['{', ','])
            })
        };
        return keys.into_iter().find(|(key, _)| has(key)).map(|(_, format)| format);
    }
    let by_line = lines.by_ref().filter(|line| !line.starts_with('#')).take(LINES_EXAMINED).find_map(of_line);
    by_line.or_else(|| text.lines().take(LINES_EXAMINED).any(table::looks_like_header).then_some(Format::Csv))
}

fn of_line(line: &str) -> Option<Format> {
    let words = Vec::from_iter(line.split_whitespace().take(6));
    let key = line.split('=').next().filter(|_| line.contains('=')).unwrap_or_default().trim().to_ascii_lowercase();
    let entry = line.trim_start_matches(['-', '{', ' ']).split_once(':').map(|(key, _)| key.trim_matches(['"', '\'']));
    Some(match (&words[..], key.as_str(), entry) {
        (["Switch" | "Ca", _, id, ..], ..) if id.starts_with('"') => Format::Ibnetdiscover,
        (_, "vendid" | "switchguid" | "caguid", _) => Format::Ibnetdiscover,
        (["SW" | "CA", _, _, guid, ..], ..) if guid.starts_with("0x") => Format::IbnetdiscoverPorts,
        (_, "switchname" | "blockname" | "blocksizes", _) | (["Include" | "include" | "INCLUDE", _], ..) => {
            Format::TopologyConf
        }
        (["GPU0", "GPU1" | "CPU" | "NIC0" | "X", ..], ..) => Format::NvidiaSmiTopo,
        (["GPU0", nic, ..], ..) if nic.starts_with("mlx") => Format::NvidiaSmiTopo,
        (["Fabric"] | ["Attached", "GPUs", ..], ..) => Format::NvidiaSmiQuery,
        _ if line.contains("==NVSMI LOG==") => Format::NvidiaSmiQuery,
        (["LLDP", "neighbors:"] | ["Interface:", _, "via:", ..], ..) => Format::Lldp,
        (["digraph" | "graph" | "strict", .., "{"], ..) => Format::Graphviz,
        (["Name:", _] | ["NAME", "STATUS", ..], ..) => Format::KubectlText,
        (.., Some("apiVersion" | "kind")) => Format::Kubernetes,
        (.., Some("topology" | "cluster_default")) => Format::TopologyYaml,
        (.., Some("Instances")) => Format::AwsInstanceTopology,
        _ => return None,
    })
}

pub(super) fn failure(input: &Input) -> Error {
    let Some((number, line)) = input.lines().find(|(_, line)| !line.starts_with('#')) else {
        return input.error(0, "it is empty, or has only comments");
    };
    let hint = if line.starts_with(['{', '[']) && !input.text.trim_end().ends_with(['}', ']']) {
        "its JSON does not end, so it may be cut short"
    } else if input.text.contains("NCCL INFO") || input.text.contains("busbw") {
        "this is NCCL's output, which `closeranks audit` reads"
    } else if line.starts_with("DR path") {
        "it has ibnetdiscover's progress but no port, so it may be cut short"
    } else {
        "the formats are ibnetdiscover, lldpctl, nvidia-smi topo -m and -q, Slurm's topology.conf and topology.yaml, \
         scontrol show topology, Kubernetes Nodes, AWS's instance topology, and a CSV whose header has `host` and levels"
    };
    input.error(number, format!("`{}` begins no known format\nhint: {hint}", clipped(line)))
}
