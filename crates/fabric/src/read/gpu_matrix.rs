//! `nvidia-smi topo -m`.

use closeranks_documents::Error;
use closeranks_engine::Name;

use super::{Input, Names, Source};
use crate::{Gpu, Host, clipped};

const MOST_DEVICES: usize = 256;

pub(super) fn read(input: &Input) -> Result<Source, Error> {
    let is_header = |line: &str| line.starts_with("GPU0") && line.split_whitespace().nth(1) != Some("X");
    let mut lines = input.lines().skip_while(|(_, line)| !line.starts_with("GPU0"));
    let (start, header) = lines.next().unwrap_or_default();
    if !is_header(header) {
        return Err(input.error(start, "the matrix lacks its first line, which names the columns"));
    }
    let columns = Vec::from_iter(header.split_whitespace().take_while(|word| *word != "CPU"));
    let gpus = columns.iter().enumerate().take_while(|(at, name)| **name == format!("GPU{at}")).count();
    let (nics, has_cpus, has_numa) = (&columns[gpus..], header.contains("CPU"), header.contains("NUMA"));
    if gpus == 0 || columns.len() > MOST_DEVICES {
        return Err(input.error(start, format!("the columns must begin with GPU0, and be at most {MOST_DEVICES}")));
    }

    let (mut devices, mut names) = (Vec::new(), Names::default());
    for at in 0..gpus {
        let Some((number, line)) = lines.next() else {
            return Err(
                input.error(input.last_line(), format!("the row of GPU{at} is missing, so the file is cut short"))
            );
        };
        let words = Vec::from_iter(line.split_whitespace());
        let cells = words.get(1..=columns.len()).filter(|cells| words[0] == columns[at] && cells[at] == "X");
        let is_whole = |cells: &&[&str]| {
            cells.iter().all(|cell| is_link(cell)) && words.len() > columns.len() + usize::from(has_cpus)
        };
        let Some(cells) = cells.filter(is_whole) else {
            let message = format!(
                "expected the row of GPU{at} with {} links, not `{}`; it may be wrapped or cut short",
                columns.len(),
                clipped(line)
            );
            return Err(input.error(number, message));
        };
        let near = nics.iter().zip(&cells[gpus..]).filter(|(_, link)| ["PIX", "PXB"].contains(link));
        let after = |place: usize, is_there: bool| {
            words.get(columns.len() + place).filter(|_| is_there).map(|word| (*word).to_owned())
        };
        devices.push(Gpu {
            links: cells[..gpus].iter().map(|link| names.of(link)).collect(),
            near_nics: near.map(|(nic, _)| Name::from(*nic)).collect(),
            cpus: after(1, has_cpus),
            numa: after(2, has_numa),
        });
    }

    let (rest, mut source) = (Vec::from_iter(lines), Source::default());
    if let Some((number, _)) = rest.iter().find(|(_, line)| is_header(line)) {
        return Err(input.error(
            *number,
            "a second matrix begins here; give each host its own file, or begin each line with `HOST: `",
        ));
    }
    let legend =
        Vec::from_iter(rest.iter().filter_map(|(_, line)| line.split_once(": ")).filter(|(nic, _)| nics.contains(nic)));
    let rows =
        rest.iter().filter(|(_, line)| nics.contains(&line.split_whitespace().next().unwrap_or_default())).count();
    if rows < nics.len() {
        source.notes.push(format!("it has the rows of {rows} of its {} NICs, so it is cut short; the GPUs' rows are whole, and say all that is needed", nics.len()));
    } else if legend.len() < nics.iter().filter(|nic| nic.starts_with("NIC")).count() {
        source.notes.push("its legend does not name every NIC, so it may be cut short".into());
    }
    let nic_names = legend.iter().map(|&(nic, name)| (nic.into(), name.trim().into())).collect();
    let host = Host { nic_names, ..Host::of_devices(devices, nics.len()) };
    source.tell("nic_legend", &host.nic_names);
    Ok(Source { hosts: vec![host], ..source })
}

fn is_link(cell: &str) -> bool {
    ["X", "PIX", "PXB", "PHB", "NODE", "SYS", "SOC", "C2C", "N/A"].contains(&cell)
        || cell.strip_prefix("NV").is_some_and(|links| links.parse::<u16>().is_ok())
}
