//! `--config`: a file whose keys are a command's flags, so that the two can never differ.

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use closeranks_documents::{Document, Error, near_match, read_plain, read_whole};
use serde_json::{Map, Value};

const VERSION: u64 = 1;

#[derive(clap::Args)]
#[group(id = "config-file")]
pub struct File {
    /// A YAML file of settings, whose keys are these flags' names. A flag goes before it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

/// The flags that the chosen subcommand's file stands for, less those that were given.
pub fn flags(command: &Command, matches: &ArgMatches) -> Result<Vec<String>, Error> {
    if let Some((inner, matches)) =
        matches.subcommand().and_then(|(name, it)| Some((command.find_subcommand(name)?, it)))
    {
        return flags(inner, matches);
    }
    let Ok(Some(path)) = matches.try_get_one::<PathBuf>("config") else { return Ok(Vec::new()) };
    let ((name, text), mut flags) = (read_whole(path)?, Vec::new());
    let known =
        Vec::from_iter(command.get_arguments().filter(|flag| !["config", "help"].contains(&flag.get_id().as_str())));
    read_plain(&name, &text, &mut |document: Document| {
        let mut warnings = Vec::new();
        for (key, value) in document.parse::<Map<String, Value>>(&mut warnings)? {
            let fail = |why: String| Error::at(document.locate(&[&key]), why);
            match known.iter().find(|flag| flag.get_long() == Some(&key)) {
                None if key == "version" && value == VERSION => {}
                None if key == "version" => {
                    return Err(fail(format!("this release reads version {VERSION}, not {value}")));
                }
                None => {
                    let meant = near_match(&key, known.iter().filter_map(|flag| flag.get_long()));
                    let hint = meant.map_or("; see --help".into(), |meant| format!("; did you mean `{meant}`?"));
                    return Err(fail(format!("there is no setting `{key}`{hint}")));
                }
                Some(flag) => {
                    let words = words(flag, &key, &value).map_err(|why| fail(format!("`{key}`: {why}")))?;
                    let is_given = matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
                    flags.extend(words.into_iter().filter(|_| !is_given));
                }
            }
        }
        Ok(())
    })?;
    Ok(flags)
}

fn words(flag: &Arg, key: &str, value: &Value) -> Result<Vec<String>, String> {
    let stands_alone = flag.get_num_args().is_some_and(|count| count.min_values() == 0);
    let values = match (flag.get_action(), value) {
        (_, Value::Bool(is_on)) if stands_alone => return Ok(Vec::from_iter(is_on.then(|| format!("--{key}")))),
        (ArgAction::SetTrue, _) => return Err("it must be true or false".into()),
        (ArgAction::Append, Value::Array(values)) => &values[..],
        _ => std::slice::from_ref(value),
    };
    let word = |value: &Value| {
        let word = match value {
            Value::String(text) => format!("--{key}={text}"),
            // YAML reads a bare `off` so.
            Value::Bool(is_on) => format!("--{key}={}", if *is_on { "on" } else { "off" }),
            Value::Number(number) => format!("--{key}={number}"),
            _ => return Err("it must be one word or number".to_owned()),
        };
        // Parsed here by itself, a bad value is told with its place in the file.
        let alone = Arg::new("value").allow_hyphen_values(true);
        let alone = alone.value_parser(flag.get_value_parser().clone()).value_delimiter(flag.get_value_delimiter());
        let error = Command::new("")
            .arg(alone)
            .try_get_matches_from(["", "--", &word[key.len() + 3..]])
            .err()
            .map(|error| error.to_string());
        error.map_or(Ok(word), |error| {
            Err(error.lines().next().unwrap_or_default().trim_start_matches("error: ").into())
        })
    };
    values.iter().map(word).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn true_stands_for_a_flag_by_itself_where_its_value_is_optional() {
        let flag = Arg::new("claim").long("claim").action(ArgAction::Append).num_args(0..=1);
        assert_eq!(words(&flag, "claim", &true.into()), Ok(vec!["--claim".into()]));
        assert_eq!(words(&flag, "claim", &false.into()), Ok(Vec::new()));
    }
}
