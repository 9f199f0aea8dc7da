//! Writing YAML.

use serde::Serialize;

use crate::Error;

/// One YAML document with no `---`. Strings that kubectl would take for something else (`on`, `1`) are quoted.
pub fn to_yaml<T: Serialize>(value: &T) -> Result<String, Error> {
    serde_saphyr::to_string(value).map_err(|error| Error::in_file("<output>", format!("cannot write YAML: {error}")))
}
