//! Devices and claims in files.

use closeranks_documents::{Document, Warning};

use super::Loader;
use crate::devices::Record;

impl Loader {
    pub(super) fn note_device(&mut self, record: &Record, document: &Document) {
        let message = match record {
            Record::ComputeDomain(template) if template.is_empty() => {
                "this ComputeDomain has no spec.channel.resourceClaimTemplate.name, so no pod can join it"
            }
            Record::Slice(slice) if slice.devices.iter().any(|device| device.reach.is_nowhere()) => {
                "no node reaches devices of this ResourceSlice; it needs nodeName, nodeSelector or allNodes"
            }
            _ => return,
        };
        self.warnings.push(Warning { location: document.locate(&["spec"]), message: message.into() });
    }
}
