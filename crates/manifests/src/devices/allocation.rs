//! The devices that a claim has, or is to get.

use closeranks_engine::Name;
use serde_json::{Value, json};

use super::claim::refers_to;
use super::{Class, Reach, Spec, api};
use crate::reader::Interner;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Grant {
    pub request: Name,
    /// `driver/pool/name`.
    pub device: Name,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Allocation {
    pub grants: Vec<Grant>,
    pub reach: Reach,
}

impl Allocation {
    /// Administrative access takes a device from nobody, so it is left out.
    pub(super) fn read(allocation: &api::Allocation, names: &mut Interner<str>) -> Allocation {
        let grant = |result: &api::Granted| Grant {
            request: names.text(&result.request),
            device: format!("{}/{}/{}", result.driver, result.pool, result.device).into(),
        };
        Allocation {
            grants: allocation.devices.results.iter().filter(|result| !result.admin_access).map(grant).collect(),
            reach: allocation.node_selector.as_ref().map_or(Reach::Everywhere, Reach::of),
        }
    }

    pub fn devices(&self) -> impl Iterator<Item = &Name> {
        self.grants.iter().map(|grant| &grant.device)
    }

    /// As `status.allocation`. Drivers read their configuration there, and not from the class or the spec.
    ///
    /// `None` if a class has gone.
    pub fn to_json<'a>(&self, spec: &Spec, class: impl Fn(&str) -> Option<&'a Class>) -> Option<Value> {
        let (mut results, mut config) = (Vec::new(), Vec::new());
        let mut classes: Vec<(&Name, Vec<&Name>)> = Vec::new();
        for way in spec.ask.as_ref().ok()?.requests.iter().flatten() {
            let before = results.len();
            for Grant { request, device } in self.grants.iter().filter(|grant| grant.request == way.name) {
                // Only a pool's name may have slashes in it.
                let (driver, rest) = device.split_once('/')?;
                let (pool, device) = rest.rsplit_once('/')?;
                let mut result = json!({"request": request, "driver": driver, "pool": pool, "device": device});
                if !way.selection.tolerations.is_empty() {
                    result["tolerations"] = json!(way.selection.tolerations);
                }
                results.push(result);
            }
            match classes.iter_mut().find(|(name, _)| **name == way.selection.class) {
                _ if results.len() == before => {}
                Some((_, requests)) => requests.push(&way.name),
                None => classes.push((&way.selection.class, vec![&way.name])),
            }
        }
        for (name, requests) in classes {
            let own = class(name)?.config.iter();
            config.extend(own.map(|own| json!({"source": "FromClass", "requests": requests, "opaque": own.opaque})));
        }
        let is_met = |name: &String| self.grants.iter().any(|grant| refers_to(name, &grant.request));
        for own in spec.config.iter().filter(|own| own.requests.is_empty() || own.requests.iter().any(is_met)) {
            config.push(json!({"source": "FromClaim", "requests": own.requests, "opaque": own.opaque}));
        }
        let mut allocation = json!({"devices": {"results": results, "config": config}});
        if let Some(selector) = self.reach.to_json() {
            allocation["nodeSelector"] = selector;
        }
        Some(allocation)
    }
}
