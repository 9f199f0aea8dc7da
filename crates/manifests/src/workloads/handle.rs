//! The object that answers for a gang, and how it is made to stop its pods.

use closeranks_engine::Name;

use crate::api::Meta;
use crate::kind::{Key, Kind};
use crate::template::non_empty;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handle {
    pub key: Key,
    pub uid: Option<Name>,
    /// The `apiVersion` to write to it by.
    pub version: &'static str,
    /// A JSON pointer to the flag that suspends it. Without one, its pods are evicted.
    pub switch: Option<&'static str>,
    /// Once resumed, it would take a pod that is still exiting for a failure. The Job controller stops tracking a pod
    /// before it deletes it; other operators go by the pods that they find.
    pub blames_leavers: bool,
}

impl Handle {
    /// For an owner that cannot be suspended.
    pub(crate) fn new(key: Key, meta: &Meta) -> Self {
        let version = key.kind.api_version();
        Handle { key, uid: non_empty(&meta.uid), version, switch: None, blames_leavers: false }
    }

    /// With the flag that its kind has.
    pub(crate) fn of(key: Key, meta: &Meta) -> Self {
        let (switch, blames_leavers) = match key.kind {
            Kind::Job | Kind::JobSet | Kind::TrainJob => (Some("/spec/suspend"), false),
            Kind::RayCluster | Kind::RayJob => (Some("/spec/suspend"), true),
            Kind::Kubeflow(_) => (Some("/spec/runPolicy/suspend"), true),
            Kind::Site(site) => (site.description().suspend.as_ref().map(|pointer| pointer.0.as_str()), true),
            _ => (None, false),
        };
        Handle { switch, blames_leavers, ..Handle::new(key, meta) }
    }
}
