//! The values of `--output`, for the commands that have a wide form.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// A table, a map of the racks, and reasons
    Text,
    /// The same, with every member's node and every rack
    Wide,
    Json,
}

impl Format {
    /// The values without their help, which describes `plan`.
    pub fn bare() -> impl TypedValueParser<Value = Format> {
        PossibleValuesParser::new(["text", "wide", "json"]).try_map(|word| Format::from_str(&word, false))
    }
}
