//! What would keep a gang from ever starting, whatever else runs.

use crate::placing::Request;
use crate::queues::Tally;
use crate::{Gang, MemberState, Reason, World};

impl World {
    /// Judges a gang as if it were submitted anew to a healthy, empty cluster: by its queue, by its rules, and if
    /// `with_nodes` by whether its smallest size fits.
    pub fn impediments(&mut self, gang: &Gang, with_nodes: bool) -> Vec<Reason> {
        self.open_accounts();
        if gang.members.is_empty() {
            return Vec::new();
        }
        let mut gang = gang.clone();
        gang.members.iter_mut().for_each(|member| member.state = MemberState::Pending);
        gang.blocked = None;
        let (ticket, need) = (self.queues.tree().ticket(&gang), Tally::of(&gang, gang.missing()));
        let excess = self.queues.excess(&self.queues.bounds(ticket, &need), &need, false);
        let is_lasting = matches!(&excess, Some(Reason::OverQuota(it) | Reason::OverLimit(it)) if it.need > it.bound);
        let by_queue = self.queues.tree().barred(&gang).or(excess.filter(|_| is_lasting && !gang.has_choice()));
        let by_rules = match Request::new(&mut self.fleet, &mut self.tables, &gang, ticket, None) {
            _ if self.fleet.tree(&gang.topology).is_none() => None,
            Ok(request) if with_nodes => request.lasting_shortfall(&mut self.fleet, &mut self.tables),
            Ok(_) => None,
            Err(mistake) => Some(mistake),
        };
        self.tables.trim();
        by_queue.into_iter().chain(by_rules).collect()
    }
}
