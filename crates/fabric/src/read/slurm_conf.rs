//! Slurm's topology.conf, and what `scontrol show topology` prints, which has the same form and more keys.

use std::collections::BTreeMap;

use closeranks_documents::{Error, Location, near_match, read_whole};

use super::slurm::{self, Entry};
use super::{Input, Source};
use crate::{clipped, pasted};

const KEYS: [&str; 10] = [
    "SwitchName",
    "BlockName",
    "AggregatedBlock",
    "BlockSizes",
    "Nodes",
    "Switches",
    "LinkSpeed",
    "Level",
    "BlockIndex",
    "BlockSize",
];
const MOST_INCLUDES: usize = 256;

#[derive(Default)]
struct Parsed {
    switches: Vec<Entry>,
    blocks: Vec<Entry>,
    sizes: Option<(Vec<u32>, Location)>,
    includes: usize,
}

pub(super) fn read(input: &Input) -> Result<Source, Error> {
    let mut parsed = Parsed::default();
    parsed.file(input)?;
    match (parsed.switches.first(), parsed.blocks.first()) {
        (Some(_), Some(block)) => {
            Err(Error::at(block.location.clone(), "it has both switches and blocks, and Slurm takes one or the other"))
        }
        (Some(_), None) => slurm::tree(input, &parsed.switches),
        (None, _) => slurm::blocks(input, &parsed.blocks, parsed.sizes),
    }
}

impl Parsed {
    fn file(&mut self, input: &Input) -> Result<(), Error> {
        let mut begun = None::<(u32, String)>;
        for (number, line) in (1..).zip(input.text.lines()) {
            let end =
                line.match_indices('#').find(|(at, _)| !line[..*at].ends_with('\\')).map_or(line.len(), |(at, _)| at);
            let line = line[..end].trim_end().replace("\\#", "#");
            let (first, mut text) = begun.take().unwrap_or((number, String::new()));
            text += line.strip_suffix('\\').unwrap_or(&line);
            if line.ends_with('\\') {
                begun = Some((first, text));
            } else if !text.trim().is_empty() {
                self.line(input, first, text.trim())?;
            }
        }
        begun.map_or(Ok(()), |(line, _)| {
            Err(input.error(line, "this line ends in `\\` and nothing follows, so the file is cut short"))
        })
    }

    fn line(&mut self, input: &Input, number: u32, line: &str) -> Result<(), Error> {
        if let Some((_, file)) =
            line.split_once(char::is_whitespace).filter(|(word, _)| word.eq_ignore_ascii_case("include"))
        {
            return self.include(input, number, file.trim());
        }
        let (fail, location) = (
            |message: String| input.error(number, message),
            Location { file: input.file.into(), line: number, column: 1 },
        );
        let pairs = pairs(line).map_err(fail)?;
        let (kind, name) = pairs[0];
        let values = BTreeMap::from_iter(pairs.iter().copied().filter(|(_, value)| *value != "(null)"));
        let text = |key: &str| values.get(key).map_or(String::new(), |value| (*value).to_owned());
        let number = |text: &str| {
            text.trim().parse::<u32>().map_err(|_| fail(format!("`{}` is not a block size", clipped(text))))
        };
        if let Some(size) = values.get("BlockSize").map(|size| number(size)).transpose()? {
            let sizes = &mut self.sizes.get_or_insert((Vec::new(), location.clone())).0;
            sizes.extend((sizes.is_empty() || (kind == "AggregatedBlock" && !sizes.contains(&size))).then_some(size));
            sizes.sort_unstable();
        }
        let mut entry = Entry { name: name.into(), nodes: text("Nodes"), switches: text("Switches"), location };
        match kind {
            "SwitchName" if !entry.nodes.is_empty() && !entry.switches.is_empty() && !values.contains_key("Level") => {
                return Err(fail(format!("`{}` has both Nodes and Switches; it may have one", clipped(name))));
            }
            "SwitchName" => {
                // scontrol lists all the nodes below an upper switch too.
                entry.nodes.truncate(if entry.switches.is_empty() { usize::MAX } else { 0 });
                self.switches.push(entry);
            }
            "BlockName" if !entry.switches.is_empty() => return Err(fail("a block has Nodes, not Switches".into())),
            "BlockName" => self.blocks.push(entry),
            "BlockSizes" => self.sizes = Some((name.split(',').map(number).collect::<Result<_, _>>()?, entry.location)),
            "AggregatedBlock" => {}
            _ => return Err(fail(format!("a line must begin with SwitchName or BlockName, not with {kind}"))),
        }
        Ok(())
    }

    fn include(&mut self, input: &Input, number: u32, name: &str) -> Result<(), Error> {
        self.includes += 1;
        let Some(folder) = input.folder else {
            return Err(
                input.error(number, "Include is followed only in a file; pipe in `scontrol show topology` instead")
            );
        };
        let path = folder.join(name.trim_matches('"'));
        if self.includes > MOST_INCLUDES {
            return Err(input
                .error(number, format!("there are more than {MOST_INCLUDES} Includes, or they go round in a circle")));
        } else if !path.is_file() {
            return Err(
                input.error(number, format!("it includes {}, which is no file", clipped(&path.to_string_lossy())))
            );
        }
        let (file, text) = read_whole(&path)?;
        self.file(&Input { file: &file, text: &pasted::clean(text), ..*input })
    }
}

/// At least one, each key as [`KEYS`] spells it.
fn pairs(line: &str) -> Result<Vec<(&'static str, &str)>, String> {
    let (mut pairs, mut rest) = (Vec::new(), line);
    while !rest.is_empty() {
        let (key, after) =
            rest.split_once('=').filter(|(key, _)| !key.trim().contains(char::is_whitespace)).ok_or_else(|| {
                format!("`{}` is not of the form Key=value; the line may be wrapped or cut short", clipped(rest))
            })?;
        let key = KEYS.into_iter().find(|known| known.eq_ignore_ascii_case(key.trim())).ok_or_else(|| {
            let hint = near_match(key.trim(), KEYS).map_or(String::new(), |meant| format!("; did you mean `{meant}`?"));
            format!("there is no key `{}`{hint}", clipped(key.trim()))
        })?;
        let (value, after) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').ok_or("a quote is not closed")?,
            None => match after.trim_start().split_once(char::is_whitespace).unwrap_or((after.trim_start(), "")) {
                (word, _) if word.contains('=') && after.starts_with(char::is_whitespace) => ("", after),
                split => split,
            },
        };
        if value.ends_with(',') || (value.is_empty() && after.is_empty() && pairs.is_empty()) {
            return Err(format!("the value of {key} is unfinished; the line may be wrapped or cut short"));
        }
        pairs.push((key, value));
        rest = after.trim_start();
    }
    Ok(pairs)
}
