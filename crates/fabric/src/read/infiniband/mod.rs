//! `ibnetdiscover`, with a record for each device or, with `-p`, a line for each port.

mod subnet;

use closeranks_documents::Error;

use self::subnet::{End, Subnet};
use super::{Input, Source};
use crate::clipped;

/// Lines that say nothing of what is joined to what.
const ASIDES: [&str; 11] = [
    "#",
    "vendid=",
    "devid=",
    "sysimgguid=",
    "switchguid=",
    "caguid=",
    "rtguid=",
    "DR path",
    "Chassis",
    "Non-Chassis",
    "Hostname:",
];

/// What the tool says on standard error when it cannot reach a part of the fabric.
fn is_complaint(line: &str) -> bool {
    line.starts_with("ibwarn:") || line.starts_with("src/") || line.contains("iberror:")
}

/// ```text
/// Switch 65 "S-2c5e" # "leaf1" enhanced port 0 lid 73 lmc 0
/// [1] "H-e09d"[1](e09d) # "node1 mlx5_0" lid 647 4xNDR
/// ```
pub(super) fn by_device(input: &Input) -> Result<Source, Error> {
    let (mut subnet, mut device) = (Subnet::default(), None);
    let mut open_record = None;
    for (number, line) in input.lines() {
        let is_understood = if line.starts_with('[') {
            open_record = None;
            device.and_then(|device| port_of_device(&mut subnet, device, line, number)).is_some()
        } else if ["Switch", "Ca", "Rt"]
            .iter()
            .any(|word| line.strip_prefix(word).is_some_and(|rest| rest.starts_with([' ', '\t'])))
        {
            device =
                quoted(line).and_then(|(id, rest)| Some((subnet.device(id)?, description(rest)?))).map(|(at, text)| {
                    subnet.describe(at, text);
                    at
                });
            open_record = Some(number);
            device.is_some()
        } else if ASIDES.iter().any(|start| line.starts_with(start)) {
            open_record = open_record.or(line.starts_with("vendid=").then_some(number));
            true
        } else {
            subnet.complaints.push(number);
            is_complaint(line)
        };
        if !is_understood {
            return Err(unreadable(input, number, line));
        }
    }
    match open_record {
        Some(line) => Err(input.error(line, "this record has no ports, so the file is cut short")),
        None => subnet.finish(input),
    }
}

fn port_of_device<'a>(subnet: &mut Subnet<'a>, device: u32, line: &'a str, number: u32) -> Option<()> {
    let port = |text: &str| text.strip_prefix('[')?[..text.bytes().position(|byte| byte == b']')? - 1].parse().ok();
    let (id, rest) = quoted(line)?;
    let (own, other) = (End { device, port: port(line)? }, End { device: subnet.device(id)?, port: port(rest)? });
    // With `--full` more fields follow the speed, and old versions print none.
    let tail = &rest[memchr::memrchr(b'"', rest.as_bytes())?..];
    let speed = tail.split_ascii_whitespace().find_map(|word| {
        let (lanes, rate) = word.split_at(word.bytes().position(|byte| !byte.is_ascii_digit())?);
        Some((lanes, rate.strip_prefix('x').filter(|_| !lanes.is_empty())?))
    });
    if speed.is_none_or(|(_, rate)| rate.len() < 3) && (subnet.has_speeds() || !tail.contains("lid ")) {
        return None;
    }
    subnet.link(own, other, speed, number);
    Some(())
}

/// ```text
/// SW 142 36 0x0008f1 4x QDR - CA 139 1 0x0002c9 ( 'leaf1' - 'node1 HCA-1' )
/// ```
pub(super) fn by_port(input: &Input) -> Result<Source, Error> {
    let mut subnet = Subnet::default();
    for (number, line) in input.lines().filter(|(_, line)| !ASIDES.iter().any(|start| line.starts_with(start))) {
        if is_complaint(line) {
            subnet.complaints.push(number);
        } else if port_line(&mut subnet, line, number).is_none() {
            return Err(unreadable(input, number, line));
        }
    }
    subnet.finish(input)
}

fn port_line<'a>(subnet: &mut Subnet<'a>, line: &'a str, number: u32) -> Option<()> {
    let (fields, names) = line.split_once('\'')?;
    let mut words = fields.split_ascii_whitespace();
    let mut end = |words: &mut std::str::SplitAsciiWhitespace| {
        let (kind, _lid, port, guid) = (words.next()?, words.next()?, words.next()?, words.next()?);
        let kind = [("SW", b'S'), ("CA", b'H'), ("RT", b'R')].into_iter().find(|known| known.0 == kind)?.1;
        Some(End { device: subnet.device_of(kind, guid.strip_prefix("0x")?)?, port: port.parse().ok()? })
    };
    let own = end(&mut words)?;
    let speed = (words.next()?.strip_suffix('x')?, words.next()?);
    if words.next().is_none() {
        subnet.describe(own.device, names.strip_suffix('\'')?);
        subnet.unconnected += 1;
        return Some(());
    }
    let other = end(&mut words)?;
    let (name, _) = names.strip_suffix(')')?.trim_end().strip_suffix('\'')?.split_once("' - '")?;
    subnet.describe(own.device, name);
    subnet.link(own, other, Some(speed), number);
    Some(())
}

/// The first text in quotes, and what follows it.
fn quoted(line: &str) -> Option<(&str, &str)> {
    let mut marks = memchr::memchr_iter(b'"', line.as_bytes());
    let (open, close) = (marks.next()?, marks.next()?);
    Some((&line[open + 1..close], &line[close + 1..]))
}

/// It may have quotes of its own.
fn description(comment: &str) -> Option<&str> {
    Some(comment.split_once('"')?.1.rsplit_once('"')?.0)
}

fn unreadable(input: &Input, number: u32, line: &str) -> Error {
    let cause =
        if number == input.last_line() { "the file is cut short" } else { "it may have been wrapped or edited" };
    input.error(number, format!("`{}` is not a whole line of ibnetdiscover's; {cause}", clipped(line)))
}
