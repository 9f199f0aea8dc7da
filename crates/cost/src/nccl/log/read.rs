//! Picks NCCL's lines out of a job's output, whatever its launcher has put before them.

use super::{Connection, Log};

const MARKS: [&str; 2] = [" NCCL INFO ", " NCCL WARN "];
/// Words of a line, and what they mean.
const CLUES: [(&str, &str); 8] = [
    ("aws-ofi-nccl initialization failed", "the EFA plugin failed to start"),
    ("NET/IB : No device found", "no InfiniBand or RoCE device was found"),
    ("Failed to open libibverbs", "libibverbs is not installed"),
    ("NCCL_IB_DISABLE set by environment to 1", "NCCL_IB_DISABLE is set"),
    ("NCCL_NET set by environment to Socket", "NCCL_NET is set to Socket"),
    ("NCCL_P2P_DISABLE set by environment to 1", P2P_OFF),
    ("NCCL_P2P_LEVEL set by environment to LOC", P2P_OFF),
    ("NCCL_MNNVL_ENABLE set by environment to 0", MNNVL_OFF),
];
pub(super) const P2P_OFF: &str = "NCCL_P2P_DISABLE or NCCL_P2P_LEVEL turns it off";
pub(super) const MNNVL_OFF: &str = "NCCL_MNNVL_ENABLE is 0";

impl Log {
    /// Adds one file. The error completes a sentence about it.
    pub fn read(&mut self, text: &str) -> Result<(), String> {
        let mut has_lines = false;
        for line in text.lines() {
            if let Some((_, version)) = line.split_once("NCCL version ") {
                self.versions.extend(version.split_whitespace().next().map(str::to_owned));
            }
            let Some((head, message)) = MARKS.iter().find_map(|mark| line.split_once(mark)) else { continue };
            match printer(head) {
                Some((host, gpu)) if !MARKS.iter().any(|mark| message.contains(mark)) => {
                    has_lines = true;
                    self.take(host, gpu, message);
                }
                _ => self.garbled += 1,
            }
        }
        has_lines.then_some(()).ok_or_else(|| "it has no line of NCCL's; run the job with NCCL_DEBUG=INFO".into())
    }

    fn take(&mut self, host: &str, gpu: &str, message: &str) {
        if !self.hosts.contains(host) {
            self.hosts.insert(host.into());
        }
        let words = Vec::from_iter(message.split_whitespace());
        let after = |word: &str| words.windows(2).find(|pair| pair[0].eq_ignore_ascii_case(word)).map(|pair| pair[1]);
        let number = |word: &str| after(word)?.parse::<u32>().ok();
        self.clues.extend(CLUES.iter().filter(|(words, _)| message.contains(words)).map(|(_, meaning)| meaning));
        match words[..] {
            ["Channel" | "Ring" | "CollNet", channel, ":", from, "->", to, ref rest @ ..] if rest.contains(&"via") => {
                let rank = |end: &str| end.split('[').next()?.parse().ok();
                let via = Vec::from_iter(rest.iter().copied().skip_while(|word| *word != "via").skip(1)).join(" ");
                match rank(from).zip(rank(to)).zip(plain_via(&via)) {
                    Some(((first, second), via)) => self.connections.push(Connection {
                        host: host.into(),
                        from: first,
                        to: second,
                        via,
                        is_received: rest.contains(&"[receive]"),
                        gpu: gpu.into(),
                        link: format!("{channel} {from} {to}"),
                    }),
                    None => self.garbled += 1,
                }
            }
            ["Channel", channel, ":", ref ranks @ ..] if channel.contains('/') => {
                self.rings.extend(ranks.iter().map(|rank| rank.parse().ok()).collect::<Option<Vec<u32>>>());
            }
            ["Using", "network", ref name @ ..] if !name.is_empty() => drop(self.networks.insert(name.join(" "))),
            ["Pattern", ..] => {
                if let Some(path) = after("type").and_then(|it| it.split('/').next()) {
                    self.paths.entry(host.into()).or_default().insert(path.into());
                }
            }
            ["NET/OFI", "Selected", ..] => self.provider = after("is").map(|it| it.trim_end_matches(',').into()),
            ["MNNVL", "busId", ..] => {
                let id = after("cliqueId").and_then(|id| u32::from_str_radix(id.trim_start_matches("0x"), 16).ok());
                // A UUID of zeros is what a server with no NVLink to others has.
                let uuid = after("UUID").filter(|uuid| uuid.contains(|c| c != '0' && c != '.'));
                self.cliques.extend(uuid.zip(id).map(|(uuid, id)| (host.into(), (uuid.into(), id))));
            }
            _ => {
                if let Some((rank, ranks)) = number("rank").zip(number("nranks")).filter(|_| words.contains(&"comm")) {
                    self.homes.entry(ranks).or_default().entry(rank).or_default().insert(host.into());
                }
                self.nodes = self.nodes.max(number("nNodes"));
                self.clique_size = self.clique_size.max(number("cliqueSize"));
                self.uses_mnnvl = self.uses_mnnvl.max(number("MNNVL").map(|flag| flag == 1));
            }
        }
    }
}

/// The host and GPU in `[1,0]<stdout>:node-1:26:68 [1]`, after any prefix. A warning has its source file after those.
fn printer(head: &str) -> Option<(&str, &str)> {
    let words = Vec::from_iter(head.split_whitespace());
    words.windows(2).rev().find_map(|pair| {
        let (gpu, mut parts) = (pair[1].strip_prefix('[')?.strip_suffix(']')?, pair[0].rsplit(':'));
        let has_ids = parts.by_ref().take(2).all(|id| id.parse::<u64>().is_ok());
        let host = parts.next()?.rsplit([']', '>', ')']).next()?;
        (has_ids && !host.is_empty()).then_some((host, gpu))
    })
}

/// `None` unless it begins as a transport's name does.
fn plain_via(via: &str) -> Option<String> {
    let via = [" comm ", " pointer"].iter().fold(via, |via, tail| via.split(tail).next().unwrap_or(via));
    if via == "direct shared memory" {
        return Some("SHM/direct".into());
    }
    let is_index = |part: &&str| part.starts_with(|c: char| c.is_ascii_digit());
    let parts = Vec::from_iter(via.split('/').filter(|part| !is_index(part)));
    (parts.len() > 1 && ["P2P", "SHM", "NET", "COLLNET"].contains(&parts[0])).then(|| parts.join("/"))
}
