//! Flags that a snapshot records, and that its reader may give anew.

use std::ops::Deref;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches, Id};

/// The arguments `T`, which also remember how they were written.
pub struct Recorded<T> {
    parsed: T,
    /// With the defaults, since those of a later release may differ.
    words: Vec<String>,
    /// The flags that the user wrote.
    given: Vec<String>,
}

impl<T: Args> Recorded<T> {
    pub fn words(&self) -> Vec<String> {
        self.words.clone()
    }

    /// One of the flags that the user wrote.
    pub fn given(&self) -> Option<&str> {
        self.given.first().map(String::as_str)
    }

    /// The `recorded` words, but for the flags that the user wrote.
    pub fn over(&self, recorded: &[String]) -> Result<T, String> {
        let is_given = |word: &&String| self.given.iter().any(|flag| word.split('=').next() == Some(flag));
        let words = recorded.iter().filter(|word| !is_given(word)).chain(self.words.iter().filter(is_given));
        let matches = alone::<T>().try_get_matches_from(words);
        matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
            error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
        })
    }
}

fn alone<T: Args>() -> Command {
    T::augment_args(Command::new("snapshot").no_binary_name(true).disable_help_flag(true))
}

impl<T> Deref for Recorded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.parsed
    }
}

impl<T: Args> FromArgMatches for Recorded<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (mut words, mut given) = (Vec::new(), Vec::new());
        for argument in alone::<T>().get_arguments() {
            let Some(flag) = argument.get_long().map(|long| format!("--{long}")) else { continue };
            let id = argument.get_id().as_str();
            let is_given = matches.value_source(id) == Some(ValueSource::CommandLine);
            if argument.get_action().takes_values() {
                let values = matches.get_raw(id).into_iter().flatten();
                words.extend(values.map(|value| format!("{flag}={}", value.to_string_lossy())));
            } else if is_given {
                words.push(flag.clone());
            }
            given.extend(is_given.then_some(flag));
        }
        Ok(Recorded { parsed: T::from_arg_matches(matches)?, words, given })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

impl<T: Args> Args for Recorded<T> {
    fn group_id() -> Option<Id> {
        T::group_id()
    }

    fn augment_args(command: Command) -> Command {
        T::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        T::augment_args_for_update(command)
    }
}
