//! Every input in these tests was written for them.

mod emit;
mod fields;
mod files;
mod forms;
mod limits;
mod mistakes;
mod mutation;

use closeranks_documents::read_str;
use serde::de::DeserializeOwned;

/// Two lines, so that the body of a test object starts on line 3.
const HEAD: &str = "apiVersion: v1\nkind: Node\n";

/// Each object as "apiVersion kind line:column".
fn objects(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let result = read_str("f", text, &mut |document| {
        let at = document.location();
        found.push(format!("{} {} {}:{}", document.api_version(), document.kind(), at.line, at.column));
        Ok(())
    });
    assert_eq!(result, Ok(()));
    found
}

fn refusal(text: &str) -> String {
    read_str("f", text, &mut |_| Ok(())).expect_err("the text is refused").to_string()
}

/// The last object in `text` as a `T`, and the warnings.
fn parse_with_warnings<T: DeserializeOwned>(text: &str) -> Result<(T, Vec<String>), String> {
    let (mut last, mut warnings) = (None, Vec::new());
    read_str("f", text, &mut |document| document.parse(&mut warnings).map(|value| last = Some(value)))
        .map_err(|error| error.to_string())?;
    Ok((last.ok_or("no object")?, warnings.iter().map(ToString::to_string).collect()))
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    parse_with_warnings(text).map(|(value, _)| value)
}

/// Reads `yaml` as the value of a key `x` on line 3.
fn value<T: DeserializeOwned>(yaml: &str) -> Result<T, String> {
    #[derive(serde::Deserialize)]
    struct Holder<T> {
        x: T,
    }
    parse::<Holder<T>>(&format!("{HEAD}x: {yaml}\n")).map(|holder| holder.x)
}
