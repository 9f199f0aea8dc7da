//! From text to trees: choosing between JSON and YAML, and running the parser.

mod builder;
mod hints;
mod json;
mod mapping;
mod yaml;

use crate::Error;
use crate::objects::Objects;
use crate::source::Source;

use builder::Builder;

/// Why a pass over the text ended early.
enum Stop {
    /// The text is not in this format. It may still be in the other.
    Syntax(Error),
    /// A limit, a mistake in either format, or the caller's own error.
    Final(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl Stop {
    fn into_error(self) -> Error {
        let (Self::Syntax(error) | Self::Final(error)) = self;
        error
    }
}

/// Feeds a builder the documents that start at a byte offset.
type Parser = for<'t> fn(&'t Source<'t>, usize, &mut Builder<'t, '_, '_>) -> Result<(), Stop>;

/// The format is told from the text, since file names lie and standard input has none.
pub(crate) fn read<'t>(source: &'t Source<'t>, objects: &mut Objects<'t, '_>) -> Result<(), Error> {
    if let Some(message) = hints::other_kubectl_output(source.text) {
        return Err(Error::in_file(&source.name, message));
    }
    if !json::is_likely(source.text) {
        return pass(source, yaml::parse, objects).map_err(Stop::into_error);
    }
    let json_error = match pass(source, json::parse, objects) {
        Err(Stop::Syntax(error)) => error,
        other => return other.map_err(Stop::into_error),
    };
    // What starts as JSON may go on as YAML: with `---` between objects, a comment or a trailing comma.
    objects.restart();
    match pass(source, yaml::parse, objects) {
        Err(Stop::Syntax(error)) if error.location() < json_error.location() || !hints::has_yaml_lines(source.text) => {
            Err(json_error)
        }
        other => other.map_err(Stop::into_error),
    }
}

fn pass<'t>(source: &'t Source<'t>, parser: Parser, objects: &mut Objects<'t, '_>) -> Result<(), Stop> {
    parser(source, 0, &mut Builder::new(source, parser, Some(objects)))
}
