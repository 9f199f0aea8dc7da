//! `closeranks crds`.

use serde_json::json;

use crate::{Error, Verdict, print, print_json};

#[derive(clap::Args)]
#[command(after_help = "To install them: closeranks crds | kubectl apply -f -")]
pub struct Arguments {
    /// With `json`, the definitions come as one List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let definitions = closeranks_manifests::definitions();
    match arguments.output {
        Format::Json => print_json(&json!({"apiVersion": "v1", "kind": "List", "items": definitions}))?,
        Format::Yaml => {
            let documents: Result<Vec<_>, _> = definitions.iter().map(closeranks_documents::to_yaml).collect();
            print(&documents?.join("---\n"))?;
        }
    }
    Ok(Verdict::Fine)
}
