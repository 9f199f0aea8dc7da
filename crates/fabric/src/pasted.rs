//! Takes out of text what a terminal or a web page has added to it. Every line keeps its number.

use std::ops::Range;

const ESCAPE: u8 = 0x1b;
const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();
const COMMANDS: [&str; 11] = [
    "nvidia-smi",
    "ibnetdiscover",
    "lldpctl",
    "lldpcli",
    "scontrol",
    "kubectl",
    "aws",
    "cat",
    "pdsh",
    "clush",
    "closeranks",
];

/// Works in place, since a large fabric's description can take a good part of the memory that there is.
pub fn clean(text: String) -> String {
    let mut bytes = text.into_bytes();
    if memchr::memchr2(ESCAPE, b'\r', &bytes).is_some() || memchr::memmem::find(&bytes, NO_BREAK_SPACE).is_some() {
        strip_controls(&mut bytes);
    }
    let mut text =
        String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    for line in prompts(&text) {
        text.replace_range(line.clone(), &" ".repeat(line.len()));
    }
    text
}

fn strip_controls(bytes: &mut Vec<u8>) {
    let has_line_feeds = bytes.contains(&b'\n');
    let (mut from, mut to) = (0, 0);
    while from < bytes.len() {
        let rest = &bytes[from..];
        let until = |start: usize, is_last: fn(u8) -> bool| {
            let end = rest.iter().skip(start).position(|&byte| is_last(byte) || byte == b'\n' || !byte.is_ascii());
            end.map_or(rest.len(), |at| start + at + usize::from(is_last(rest[start + at])))
        };
        let (length, kept) = match rest {
            [ESCAPE, b'[', ..] => (until(2, |byte| (0x40..=0x7e).contains(&byte)), None),
            // A window's title.
            [ESCAPE, b']', ..] => (until(2, |byte| byte == 7 || byte == b'\\'), None),
            [ESCAPE, b'(', b'B', ..] => (3, None),
            [ESCAPE, ..] => (1, None),
            [b'\r', ..] => (1, (!has_line_feeds).then_some(b'\n')),
            _ if rest.starts_with(NO_BREAK_SPACE) => (2, Some(b' ')),
            _ => (1, Some(rest[0])),
        };
        if let Some(byte) = kept {
            bytes[to] = byte;
            to += 1;
        }
        from += length;
    }
    bytes.truncate(to);
}

/// The commands and fences before the output, and the prompts and fences after it.
fn prompts(text: &str) -> Vec<Range<usize>> {
    let span = |line: &str| {
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        start..start + line.len()
    };
    let filled = || text.split('\n').filter(|line| !line.trim().is_empty());
    let before = filled().take_while(|line| is_prompt(line) || is_command(line));
    before.chain(filled().rev().take_while(|line| is_prompt(line))).map(span).collect()
}

fn is_command(line: &str) -> bool {
    let is_known = |word: &str| COMMANDS.contains(&word.rsplit('/').next().unwrap_or(word));
    let mut words = line.split_whitespace().skip_while(|word| ["#", "sudo"].contains(word));
    line.len() < 400 && words.next().is_some_and(is_known)
}

fn is_prompt(line: &str) -> bool {
    let line = line.trim();
    let is_sign = |word: &str| word.ends_with(['$', '#', '%', '>', '❯']);
    let Some(at) = line.split_whitespace().take(5).position(is_sign).filter(|_| line.len() < 400) else {
        return line.starts_with("```") || line.starts_with('➜');
    };
    let head = Vec::from_iter(line.split_whitespace().take(at + 1)).join(" ");
    match head.as_str() {
        "#" => line == "#",
        "$" | "%" | ">" | "❯" => true,
        _ if head.starts_with(['#', '<', '"', '{']) || head.contains(['=', ',']) => false,
        _ => head.contains(['@', '~']) || head.starts_with("PS ") || (at == 0 && head.ends_with(['$', '#'])),
    }
}

/// Output that `pdsh` or `clush` has gathered, by the host that begins each line. The other hosts' lines are left out.
pub(crate) fn by_host(text: &str) -> Option<Vec<(&str, String)>> {
    let (mut hosts, mut places) = (Vec::<(&str, String)>::new(), rustc_hash::FxHashMap::default());
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let (host, rest) = line.split_once(':')?;
        let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let rest = rest.strip_prefix(' ').or(rest.is_empty().then_some("")).filter(|_| is_name)?;
        let at = *places.entry(host).or_insert(hosts.len());
        hosts.extend((at == hosts.len()).then(|| (host, String::new())));
        hosts[at].1.extend([rest, "\n"]);
    }
    (!hosts.is_empty() && hosts.iter().all(|(_, own)| own.lines().nth(1).is_some())).then_some(hosts)
}
