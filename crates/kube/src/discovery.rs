//! The API versions that the server has, asked for once on behalf of all the kinds that it may lack.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::api::{Api, Failure, from_json};

/// How often the server is asked, and so how soon a new definition is noticed.
pub(crate) const POLL: Duration = Duration::from_secs(2);

/// Each as `group/version`.
pub(crate) type Versions = BTreeSet<String>;
/// `None` until the server has answered or refused, and then `Some(None)` if it refused.
pub(crate) type Discovered = watch::Receiver<Option<Option<Versions>>>;

#[derive(Deserialize)]
struct GroupList {
    groups: Vec<ApiGroup>,
}

#[derive(Deserialize)]
struct ApiGroup {
    versions: Vec<Version>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    group_version: String,
}

pub(crate) fn parse(body: &[u8]) -> Result<Versions, Failure> {
    let list: GroupList = from_json(body)?;
    Ok(list.groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version).collect())
}

pub(crate) fn start(api: Api) -> Discovered {
    let (sender, receiver) = watch::channel(None);
    tokio::spawn(async move {
        while !sender.is_closed() {
            let answer = api.get("/apis").await.and_then(|body| parse(&body));
            let is_first = sender.borrow().is_none();
            if answer.as_ref().map_or_else(Failure::is_refusal, |_| true) {
                let versions = Some(answer.ok());
                sender.send_if_modified(|known| std::mem::replace(known, versions) != *known);
            } else if is_first {
                sender.send_replace(Some(None));
            }
            sleep(POLL).await;
        }
    });
    receiver
}

/// The versions of a kind that are worth asking for, the preferred first.
pub(crate) fn candidates(kind: closeranks_manifests::Kind, served: Option<&Versions>) -> Vec<&'static str> {
    let may_be_served = |version: &&str| !kind.is_custom() || served.is_none_or(|served| served.contains(*version));
    kind.versions().iter().copied().filter(may_be_served).collect()
}
