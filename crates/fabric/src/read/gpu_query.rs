//! `nvidia-smi -q`, as text or as XML, for the GPUs' standing with the NVLink fabric.

use closeranks_documents::Error;
use roxmltree::{Document, Node, ParsingOptions};

use super::{Input, Source};
use crate::{Host, Registration};

pub(super) fn text(input: &Input) -> Result<Source, Error> {
    let (mut registrations, mut host) = (Vec::<(u32, Registration)>::new(), Host::default());
    let (mut sections, mut finished, mut is_inside) = (0, 0, false);
    for (number, line) in input.lines() {
        let (key, value) = line.split_once(" :").map_or((line, ""), |(key, value)| (key.trim(), value.trim()));
        let own = registrations.last_mut().map(|(_, own)| own).filter(|_| is_inside);
        match (key, own) {
            ("Fabric", _) if value.is_empty() => {
                registrations.push((number, Registration::default()));
                is_inside = true;
            }
            ("State", Some(own)) if own.state.is_empty() => own.state = value.into(),
            ("Status", Some(own)) if own.status.is_empty() => own.status = value.into(),
            ("CliqueId", Some(own)) => own.clique_id = Some(value.into()),
            ("ClusterUUID", Some(own)) => own.cluster_uuid = Some(value.into()),
            ("Bandwidth", Some(own)) => own.bandwidth = Some(value.into()),
            ("Processes", _) => (finished, is_inside) = (sections, false),
            ("Product Name", _) => host.product = host.product.or(Some(value.into())),
            ("Driver Version" | "KMD Version", _) => host.driver = host.driver.or(Some(value.into())),
            ("Attached GPUs", _) if host.gpus.is_some() => {
                return Err(input.error(
                    number,
                    "a second log begins here; give each host its own file, or begin each line with `HOST: `",
                ));
            }
            ("Attached GPUs", _) => host.gpus = value.parse().ok(),
            _ if line.strip_prefix("GPU ").is_some_and(|id| id.matches(':').count() == 2 && !id.contains(' ')) => {
                (sections, is_inside) = (sections + 1, false);
            }
            _ => {}
        }
    }
    if host.gpus.is_some_and(|gpus| finished < gpus) || (host.gpus.is_none() && registrations.is_empty()) {
        let all = host.gpus.map_or("its".into(), |gpus| format!("its {gpus}"));
        let message =
            format!("it has the whole of {finished} of {all} GPUs; it is cut short, or was made with -i or -d");
        return Err(input.error(input.last_line(), message));
    }
    finish(input, host, registrations)
}

pub(super) fn xml(input: &Input) -> Result<Source, Error> {
    // The declaration must come first, so what was blanked before it is counted instead.
    let text = input.text.trim_start();
    let skipped = input.text[..input.text.len() - text.len()].matches('\n').count() as u32;
    let document = Document::parse_with_options(text, ParsingOptions { allow_dtd: true, ..ParsingOptions::default() })
        .map_err(|error| {
            use roxmltree::Error::{NoRootNode, UnclosedRootNode, UnexpectedEndOfStream};
            match error {
                UnclosedRootNode | UnexpectedEndOfStream | NoRootNode => {
                    input.error(input.last_line(), "the XML ends too early, so the file is cut short")
                }
                _ => input.error(skipped + error.pos().row, format!("the XML is not well formed: {error}")),
            }
        })?;
    fn child<'a, 't>(node: Node<'a, 't>, name: &str) -> Option<Node<'a, 't>> {
        node.children().find(|child| child.tag_name().name().eq_ignore_ascii_case(name))
    }
    let field = |node: Node, name: &str| Some(child(node, name)?.text()?.trim().to_owned());
    let root = document.root_element();
    let gpus = Vec::from_iter(root.children().filter(|child| child.has_tag_name("gpu")));
    let registration = |fabric: Node| {
        let own = Registration {
            state: field(fabric, "state").unwrap_or_default(),
            status: field(fabric, "status").unwrap_or_default(),
            clique_id: field(fabric, "cliqueId"),
            cluster_uuid: field(fabric, "clusterUuid"),
            bandwidth: child(fabric, "health").and_then(|health| field(health, "bandwidth")),
        };
        (0, own)
    };
    let product = gpus.first().and_then(|&gpu| field(gpu, "product_name"));
    let host = Host { product, driver: field(root, "driver_version"), gpus: Some(gpus.len()), ..Host::default() };
    finish(input, host, gpus.iter().filter_map(|&gpu| child(gpu, "fabric")).map(registration).collect())
}

fn finish(input: &Input, mut host: Host, registrations: Vec<(u32, Registration)>) -> Result<Source, Error> {
    let is_uuid =
        |text: &String| text == "N/A" || (text.len() == 36 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-'));
    let is_cut = |(_, own): &&(u32, Registration)| {
        own.status.is_empty()
            || own.clique_id.is_some() != own.cluster_uuid.is_some()
            || !own.cluster_uuid.iter().all(is_uuid)
    };
    if let Some((line, _)) = registrations.iter().find(is_cut) {
        return Err(input.error(
            *line,
            "a Fabric section lacks its Status, its CliqueId or a whole ClusterUUID, so the file is cut short",
        ));
    }
    host.absorb(Host::of_registrations(registrations.into_iter().map(|(_, own)| own).collect()));
    Ok(Source::of_host(host))
}
