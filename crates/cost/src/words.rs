//! The `key=value,key=value` lists that users type.

/// The pairs of a list. Commas and white space both separate; a word with no `=` has an empty key.
pub(crate) fn pairs(text: &str) -> Result<Vec<(String, String)>, String> {
    let tight = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut pairs: Vec<(String, String)> = Vec::new();
    for word in tight.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty()) {
        let (key, value) = word.split_once('=').unwrap_or(("", word));
        let key = key.to_ascii_lowercase().replace('_', "-");
        if !key.is_empty() && pairs.iter().any(|(seen, _)| *seen == key) {
            return Err(format!("{key:?} is given twice"));
        }
        if pairs.len() == 64 {
            return Err("the list has more than 64 entries".into());
        }
        pairs.push((key, value.to_owned()));
    }
    Ok(pairs)
}

/// A whole number from `least` to `most`.
pub(crate) fn whole(key: &str, value: &str, least: u64, most: u64) -> Result<u64, String> {
    let number = value.parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("{key} must be a whole number from {least} to {most}, not {value:?}"))
}

/// Says that `word` is not a known `what`, with the nearest match or else all the choices.
pub(crate) fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let typed: String = word.to_lowercase().chars().take(64).collect();
    let distances = known.iter().map(|name| (strsim::damerau_levenshtein(&typed, &name.to_lowercase()), name));
    match distances.min_by_key(|(distance, _)| *distance) {
        Some((distance, name)) if distance <= 1.max(name.len() / 3) => {
            format!("unknown {what} {word:?}; did you mean {name:?}?")
        }
        _ => format!("unknown {what} {word:?}; the choices are {}", known.join(", ")),
    }
}

/// The value that `word` names, whatever its case.
pub(crate) fn choose<T: Copy>(what: &str, word: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    found.map(|(_, value)| *value).ok_or_else(|| unknown(what, word, choices.iter().map(|(name, _)| *name)))
}

pub(crate) fn yes_or_no(key: &str, word: &str) -> Result<bool, String> {
    match word.to_ascii_lowercase().as_str() {
        "1" | "1.0" | "yes" | "true" | "on" => Ok(true),
        "0" | "0.0" | "no" | "false" | "off" => Ok(false),
        _ => Err(format!("{key} must be yes or no, not {word:?}")),
    }
}

/// Without case and separators, so that `Llama_3-70B` and `llama3-70b` are one name, but `1.3b` and `13b` are two.
pub(crate) fn squeezed(name: &str) -> String {
    name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '.').map(|c| c.to_ascii_lowercase()).collect()
}
