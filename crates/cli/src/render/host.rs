//! What one host says of itself.

use closeranks_engine::text::counted;
use closeranks_fabric::{Flaw, Host};

use super::Table;
use super::words::{cell, hanging, sections};

pub fn describe(host: &Host) -> String {
    let list = |items: Vec<String>, joint: &str| if items.is_empty() { "none".into() } else { items.join(joint) };
    let groups = host.nvlink_groups.as_ref().map(|groups| {
        let group = |gpus: &Vec<usize>| format!("{{{}}}", list(gpus.iter().map(usize::to_string).collect(), ","));
        let indirect = if host.has_indirect_links() { ", not all pairs linked directly" } else { "" };
        list(groups.iter().map(group).collect(), " ") + indirect
    });
    let pairs = Vec::from_iter(host.pairs().into_iter().map(|(link, count)| format!("{link} x{count}")));
    let clique = host
        .registrations
        .first()
        .map(|_| host.clique.as_deref().unwrap_or("none: it is in no multi-node NVLink domain").into());
    let mut facts = vec![
        ("Host", host.name.as_deref().map(str::to_owned)),
        (
            "GPUs",
            host.gpus
                .map(|gpus| host.product.as_ref().map_or(gpus.to_string(), |product| format!("{gpus} x {product}"))),
        ),
        ("Driver", host.driver.clone()),
        ("NICs", host.nics.map(|nics| nics.to_string())),
        ("NVLink", groups),
        ("GPU pairs", (!pairs.is_empty()).then(|| pairs.join(", "))),
        ("Clique", clique),
    ];
    facts
        .extend(host.flaws().into_iter().map(|(Flaw::Degraded(what) | Flaw::Miscabled(what))| ("Problem", Some(what))));
    let facts = facts.into_iter().filter_map(|(name, value)| Some(hanging(&format!("{name:11}"), &value?)));

    let mut gpus = Table::new(&["GPU", "NEAR NICS", "CPUS", "NUMA"]);
    for (at, gpu) in host.devices.iter().enumerate() {
        let stated = |text: &Option<String>| cell(text.as_deref().unwrap_or("-"));
        let near =
            list(gpu.near_nics.iter().map(|nic| host.nic_names.get(nic).unwrap_or(nic).to_string()).collect(), ", ");
        gpus.row([cell(at), cell(near), stated(&gpu.cpus), stated(&gpu.numa)]);
    }
    let mut neighbours = Table::new(&["INTERFACE", "NEIGHBOUR", "PORT"]);
    for it in &host.neighbours {
        neighbours.row([cell(&it.interface), cell(&it.switch), cell(it.port.as_deref().unwrap_or("-"))]);
    }
    let text = sections([String::from_iter(facts), gpus.to_string(), neighbours.to_string()]);
    if text.is_empty() { format!("{}.\n", counted(0u32, "neighbour")) } else { text }
}
