//! Sums of requests that can be added to and taken from exactly.

use crate::{Gang, Name, Resources, is_accelerator};

/// By name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally(Vec<(Name, i128)>);

impl Tally {
    /// Without their crowds.
    pub fn of(gang: &Gang, ranks: impl IntoIterator<Item = usize>) -> Tally {
        if gang.terms.earmarks.is_empty() {
            return Tally::of_requests(gang, ranks);
        }
        let ranks = Vec::from_iter(ranks);
        let mut tally = Tally::of_requests(gang, ranks.iter().copied());
        for earmark in &gang.terms.earmarks {
            let marked = ranks.iter().filter(|rank| earmark.ranks.contains(rank));
            let amounts = marked.map(|&rank| i128::from(gang.members[rank].shape.requests.get(&earmark.resource)));
            tally.add_one(&earmark.name, amounts.sum());
        }
        tally
    }

    fn of_requests(gang: &Gang, ranks: impl IntoIterator<Item = usize>) -> Tally {
        let (mut tally, mut run) = (Tally::default(), None);
        for shape in ranks.into_iter().map(|rank| &gang.members[rank].shape) {
            match &mut run {
                Some((same, pods)) if std::sync::Arc::ptr_eq(*same, shape) => *pods += 1,
                _ => {
                    run.replace((shape, 1)).into_iter().for_each(|(shape, pods)| tally.add_real(&shape.requests, pods))
                }
            }
        }
        run.into_iter().for_each(|(shape, pods)| tally.add_real(&shape.requests, pods));
        tally
    }

    pub fn get(&self, resource: &str) -> u64 {
        self.0.iter().find(|(name, _)| **name == *resource).map_or(0, |&(_, amount)| narrow(amount))
    }

    /// The amounts above zero.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, u64)> {
        self.0.iter().filter(|entry| entry.1 > 0).map(|(name, amount)| (name, narrow(*amount)))
    }

    pub fn accelerators(&self) -> u64 {
        self.iter().filter(|(name, _)| is_accelerator(name)).fold(0, |sum, (_, amount)| sum.saturating_add(amount))
    }

    pub fn add(&mut self, other: &Tally, times: i32) {
        other.0.iter().for_each(|(name, amount)| self.add_one(name, amount * i128::from(times)));
    }

    pub fn add_pods(&mut self, requests: &Resources, pods: i32) {
        requests.iter().for_each(|(name, amount)| self.add_one(name, i128::from(amount) * i128::from(pods)));
    }

    fn add_real(&mut self, requests: &Resources, pods: i32) {
        requests.real().for_each(|(name, amount)| self.add_one(name, i128::from(amount) * i128::from(pods)));
    }

    fn add_one(&mut self, resource: &Name, amount: i128) {
        match self.0.binary_search_by(|(name, _)| name.cmp(resource)) {
            Ok(at) => self.0[at].1 += amount,
            Err(at) => self.0.insert(at, (resource.clone(), amount)),
        }
    }
}

fn narrow(amount: i128) -> u64 {
    u64::try_from(amount.max(0)).unwrap_or(u64::MAX)
}
