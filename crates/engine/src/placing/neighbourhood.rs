//! For one relation that reaches beyond a host: how many of its crowd share each value of its label.

use rustc_hash::FxHashMap;

use crate::fleet::{DomainId, Fleet, ResourceId, Tree, Vantage};
use crate::{Bond, Name, Node, NodeFilter, Relation, Shape};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Entry {
    value: Option<u32>,
    /// Whether the relation counts this host.
    is_counted: bool,
    members: u32,
}

#[derive(Default)]
pub(super) struct Value {
    pub members: u32,
    /// How many of its hosts are counted.
    pub counted: u32,
    hosts: Vec<DomainId>,
    is_open: bool,
}

pub(super) struct Neighbourhood {
    pub relation: Relation,
    crowd: ResourceId,
    /// The pods that it is kept for are in the crowd themselves.
    is_member: bool,
    /// The search judges it, since other pods of the gang can still change the answer.
    is_deferred: bool,
    /// By domain.
    entries: Vec<Entry>,
    pub values: Vec<Value>,
    ids: FxHashMap<Name, u32>,
    /// On all the hosts that are counted, with the label or without.
    pub members: u32,
}

impl Neighbourhood {
    pub fn new(fleet: &mut Fleet, shape: &Shape, relation: &Relation, is_deferred: bool) -> Self {
        Neighbourhood {
            relation: relation.clone(),
            crowd: fleet.intern(&relation.crowd),
            is_member: shape.requests.get(&relation.crowd) > 0,
            is_deferred,
            entries: Vec::new(),
            values: Vec::new(),
            ids: FxHashMap::default(),
            members: 0,
        }
    }

    pub fn crowd(&self) -> ResourceId {
        self.crowd
    }

    pub fn clear(&mut self) {
        (self.entries, self.values, self.members) = (Vec::new(), Vec::new(), 0);
        self.ids.clear();
    }

    pub fn value_of(&self, host: DomainId) -> Option<usize> {
        self.entries[host.index()].value.map(|value| value as usize)
    }

    /// The value that a member of the crowd on this host would count toward.
    pub fn counted_value_of(&self, host: DomainId) -> Option<usize> {
        self.value_of(host).filter(|_| self.entries[host.index()].is_counted)
    }

    pub fn admits(&self, host: DomainId) -> bool {
        self.value_of(host).map_or(self.relation.bond == Bond::Apart, |value| self.values[value].is_open)
    }

    /// Reads the domains that changed again, and returns the hosts that have opened or closed with them.
    pub fn follow(
        &mut self,
        (fleet, tree): (&Fleet, &Tree),
        filter: &NodeFilter,
        vantage: Vantage,
        changed: &[DomainId],
    ) -> Vec<DomainId> {
        self.entries.resize(tree.size(), Entry::default());
        let mut has_changed = false;
        for &domain in changed {
            let host = tree.node(domain).map(|node| fleet.host(node));
            let entry = host.and_then(|host| {
                let node = host.node()?;
                let is_counted = self.counts(filter, node);
                let members = if is_counted { host.crowd(self.crowd, self.relation.bond, vantage) } else { 0 };
                Some(Entry { value: self.id_of(node), is_counted, members })
            });
            has_changed |= self.replace(domain, entry.unwrap_or_default());
        }
        if has_changed { self.judge(vantage) } else { Vec::new() }
    }

    fn counts(&self, filter: &NodeFilter, node: &Node) -> bool {
        let has_label = |relation: &Relation| relation.value(&node.labels).is_some();
        let mut relations = filter.relations.iter();
        match self.relation.bond {
            Bond::Apart => true,
            Bond::Near => relations.any(|r| r.bond == Bond::Near && r.crowd == self.relation.crowd && has_label(r)),
            Bond::Spread(skew) => {
                relations.filter(|relation| matches!(relation.bond, Bond::Spread(_))).all(has_label)
                    && (!skew.selected_only || filter.selects(&node.name, &node.labels))
                    && (!skew.tolerated_only || filter.untolerated(&node.taints).is_none())
            }
        }
    }

    fn id_of(&mut self, node: &Node) -> Option<u32> {
        let value = self.relation.value(&node.labels)?;
        Some(self.ids.get(value).copied().unwrap_or_else(|| {
            self.ids.insert(value.clone(), self.values.len() as u32);
            self.values.push(Value::default());
            self.values.len() as u32 - 1
        }))
    }

    fn replace(&mut self, domain: DomainId, after: Entry) -> bool {
        let before = std::mem::replace(&mut self.entries[domain.index()], after);
        self.members = self.members - before.members + after.members;
        if let Some(value) = before.value.map(|value| &mut self.values[value as usize]) {
            (value.members, value.counted) =
                (value.members - before.members, value.counted - u32::from(before.is_counted));
            if after.value != before.value {
                value.hosts.retain(|&host| host != domain);
            }
        }
        if let Some(value) = after.value.map(|value| &mut self.values[value as usize]) {
            (value.members, value.counted) =
                (value.members + after.members, value.counted + u32::from(after.is_counted));
            value.hosts.extend((after.value != before.value).then_some(domain));
        }
        before != after
    }

    fn judge(&mut self, vantage: Vantage) -> Vec<DomainId> {
        let own = u32::from(self.is_member);
        let allowed = match self.relation.bond {
            Bond::Apart => 0..=0,
            // What could ever be does not depend on where other work is now.
            _ if self.is_deferred || !vantage.sees_load() => 0..=u32::MAX,
            Bond::Near => u32::from(!self.is_member || self.members > 0)..=u32::MAX,
            Bond::Spread(skew) => {
                let counts = self.values.iter().filter(|value| value.counted > 0).map(|value| value.members);
                let fewest = counts.clone().min().filter(|_| counts.count() >= skew.least_domains as usize);
                0..=fewest.unwrap_or(0).saturating_add(skew.most).saturating_sub(own)
            }
        };
        let mut turned = Vec::new();
        for value in self.values.iter_mut().filter(|value| value.is_open != allowed.contains(&value.members)) {
            value.is_open = !value.is_open;
            turned.extend(&value.hosts);
        }
        turned
    }
}
