//! Reads what the programs of nccl-tests print, among launchers' prefixes and NCCL's own log lines.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    AllReduce,
    /// An all-gather or a reduce-scatter.
    Gather,
    AllToAll,
    Send,
}

/// One size, out of place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub bytes: f64,
    pub time_us: f64,
    pub bus_gb_s: f64,
}

/// One table of results.
#[derive(Clone, Debug, PartialEq)]
pub struct Benchmark {
    pub collective: Collective,
    pub gpus: Option<u64>,
    pub gpus_per_host: Option<u64>,
    /// Each rank's. Empty unless all are listed.
    pub hosts: Vec<String>,
    pub product: Option<String>,
    pub rows: Vec<Row>,
    /// Its own check of the results failed.
    pub has_wrong_values: bool,
    /// Its table ends before the size that it set out to reach.
    pub is_cut: bool,
    pub notes: Vec<String>,
}

/// What has been seen of one run.
#[derive(Default)]
struct Seen<'a> {
    named: Option<Collective>,
    /// Each rank's host and device.
    ranks: BTreeMap<u32, (&'a str, u32)>,
    product: Option<String>,
    /// Whether the header has a column for the reduction.
    redop_column: bool,
    rows: Vec<Row>,
    /// The words of the last row, from its type on.
    last: Vec<&'a str>,
    last_line: usize,
    /// Older versions have a column `error` instead, which is rarely zero.
    wrong_column: bool,
    first_wrong_line: Option<usize>,
    max_bytes: Option<f64>,
    has_ended: bool,
}

/// Every table in `text`, in order.
pub fn read(text: &str) -> Result<Vec<Benchmark>, String> {
    let mut benchmarks = Vec::new();
    let mut seen = Seen::default();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.contains("NCCL INFO")) {
        let line = line.rsplit_once("<stdout>:").map_or(line, |(_, rest)| rest);
        let words: Vec<&str> = line.split_whitespace().collect();
        let header = words.contains(&"algbw") && words.contains(&"busbw");
        let rank = words.iter().position(|word| *word == "Rank").filter(|_| words.contains(&"Pid"));
        let named = named(line).filter(|_| !line.contains("concluded"));
        let max_bytes = words.windows(2).find(|pair| pair[0] == "maxBytes").and_then(|pair| pair[1].parse().ok());
        if (header || rank.is_some() || named.is_some() || max_bytes.is_some()) && !seen.rows.is_empty() {
            benchmarks.push(std::mem::take(&mut seen).finish()?);
        }
        seen.named = named.or(seen.named);
        seen.max_bytes = max_bytes.or(seen.max_bytes);
        seen.has_ended |= line.contains("Avg bus bandwidth");
        if line.contains("Out of bounds values") && line.contains("FAILED") {
            seen.first_wrong_line.get_or_insert(number);
        }
        if header {
            seen.wrong_column = words.contains(&"#wrong");
            seen.redop_column = words.contains(&"redop");
        } else if let Some(at) = rank {
            seen.rank(&words[at..]);
        } else if let Some((row, at)) = (0..words.len().min(4)).find_map(|at| Some((row(&words[at..])?, at))) {
            seen.rows.push(row);
            (seen.last, seen.last_line) = (words[at + 2..].to_vec(), number);
            let is_wrong = |from_end: usize| words[words.len() - from_end].parse().is_ok_and(|count: f64| count > 0.0);
            if seen.wrong_column && (is_wrong(1) || is_wrong(5)) {
                seen.first_wrong_line.get_or_insert(number);
            }
        }
    }
    if !seen.rows.is_empty() {
        benchmarks.push(seen.finish()?);
    }
    if benchmarks.is_empty() {
        return Err("it has no table of nccl-tests results, with the columns size, count, type, time and busbw".into());
    }
    Ok(benchmarks)
}

fn named(line: &str) -> Option<Collective> {
    let names = [
        ("all_reduce", Collective::AllReduce),
        ("all_gather", Collective::Gather),
        ("reduce_scatter", Collective::Gather),
        ("alltoall", Collective::AllToAll),
        ("sendrecv", Collective::Send),
    ];
    names.into_iter().find(|(name, _)| line.contains(name)).map(|(_, collective)| collective)
}

/// A row is a size, a count and a type, and ends in two sets of time, algbw, busbw and errors.
fn row(words: &[&str]) -> Option<Row> {
    let [bytes, count, kind, ..] = words else { return None };
    let is_type = ["float", "half", "double", "int", "f8"].iter().any(|name| kind.contains(name));
    if !is_type || count.parse::<u64>().is_err() || !(11..=13).contains(&words.len()) {
        return None;
    }
    let number = |from_end: usize| words[words.len() - from_end].parse().ok().filter(|n| (0.0..1e15).contains(n));
    let time_us = number(8).filter(|us| *us == 0.0 || *us > 1e-6)?;
    Some(Row { bytes: bytes.parse::<u64>().ok()? as f64, time_us, bus_gb_s: number(6)? })
}

impl<'a> Seen<'a> {
    /// `Rank 3 Group 0 Pid 71 on node-1 device 3 [0x07] NVIDIA H100`
    fn rank(&mut self, words: &[&'a str]) {
        let after = |word: &str| words.iter().position(|seen| *seen == word).and_then(|at| words.get(at + 1)).copied();
        let number = |word: &str| after(word)?.parse().ok();
        if let (Some(rank), Some(host), Some(device)) = (number("Rank"), after("on"), number("device")) {
            self.ranks.insert(rank, (host, device));
            self.product = words.iter().position(|word| word.ends_with(']')).map(|at| words[at + 1..].join(" "));
        }
    }

    fn finish(self) -> Result<Benchmark, String> {
        let mut notes = Vec::from_iter(self.first_wrong_line.map(|line| format!("line {line} reports wrong values")));
        // The last size is the largest that the steps reach, which may be less than `maxBytes`.
        let size = |from_end: usize| self.rows.iter().rev().nth(from_end).map_or(0.0, |row| row.bytes);
        let is_cut = !self.has_ended && self.max_bytes.is_some_and(|most| 2.0 * size(0) - size(1) <= most);
        notes.extend(is_cut.then(|| {
            format!(
                "its table ends at line {}, short of its maxBytes, so the run hung or the file is cut",
                self.last_line
            )
        }));
        let listed = self.ranks.last_key_value().map(|(rank, _)| u64::from(*rank) + 1);
        // Bus bandwidth is the plain rate times a factor that depends on the collective and its ranks.
        let factor = self.rows.iter().max_by(|a, b| a.bus_gb_s.total_cmp(&b.bus_gb_s));
        let factor = factor.map_or(0.0, |row| row.bus_gb_s * 1e3 * row.time_us / row.bytes.max(1.0));
        let collective = self.collective(factor, listed, &mut notes)?;
        let implied = match collective {
            Collective::AllReduce => 2.0 / (2.0 - factor),
            Collective::Gather | Collective::AllToAll => 1.0 / (1.0 - factor),
            Collective::Send => 0.0,
        };
        // The printed digits cannot tell larger counts apart.
        let implied = (1.5..32.5).contains(&implied).then(|| implied.round() as u64);

        let mut hosts: BTreeMap<&str, u64> = BTreeMap::new();
        self.ranks.values().for_each(|(host, _)| *hosts.entry(host).or_default() += 1);
        let is_complete = listed == Some(self.ranks.len() as u64);
        let gpus_per_host = if is_complete {
            hosts.into_values().max()
        } else {
            // An excerpt: the devices are numbered from zero on each host.
            self.ranks.values().map(|(_, device)| u64::from(*device) + 1).max()
        };
        Ok(Benchmark {
            collective,
            gpus: listed.max(implied),
            gpus_per_host,
            hosts: self.ranks.values().filter(|_| is_complete).map(|(host, _)| (*host).to_owned()).collect(),
            product: self.product,
            rows: self.rows,
            has_wrong_values: self.first_wrong_line.is_some(),
            is_cut,
            notes,
        })
    }

    /// Older versions do not print their own name, so the columns have to tell.
    fn collective(&self, factor: f64, gpus: Option<u64>, notes: &mut Vec<String>) -> Result<Collective, String> {
        let between = &self.last[1..self.last.len() - 8];
        let reduces = between.first().is_some_and(|word| *word != "none" && word.parse::<i64>().is_err());
        if between.last().is_some_and(|root| root.parse::<u32>().is_ok()) {
            return Err("broadcast and reduce are not modelled; run all_reduce_perf or alltoall_perf".into());
        }
        Ok(match self.named {
            Some(named) => named,
            None if reduces && factor < 0.99 => Collective::Gather,
            None if reduces && factor < 1.01 && gpus.is_some_and(|gpus| gpus > 2) => Collective::Send,
            None if reduces => Collective::AllReduce,
            None => {
                // All-to-all is the one that cannot check its results in place.
                let unchecked = self.last.last() == Some(&"N/A") && self.last[self.last.len() - 5] != "N/A";
                let all_to_all = unchecked || (between.is_empty() && self.redop_column);
                let (collective, name) =
                    if all_to_all { (Collective::AllToAll, "alltoall") } else { (Collective::Gather, "all_gather") };
                notes.push(format!("it does not name its collective, and its columns look like those of {name}_perf"));
                collective
            }
        })
    }
}
