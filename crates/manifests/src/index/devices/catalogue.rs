//! The devices on offer, and which of them each selection matches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use closeranks_engine::text::natural_order;
use closeranks_engine::{Labels, Name, Reason};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::devices::{Ask, CHANNEL_CLASS, Class, Device, Problem, Reach, Selection, Selector, Slice, accelerator_of};
use crate::rules::{clipped, malformed};

/// The steps of evaluation that one pod's selections share. It is about a second.
pub(super) const SHARED_CREDIT: usize = 20_000_000;
/// Each also has its own, so that a cheap one, which other pods use too, never fails for following a costly one.
const OWN_CREDIT: usize = 500_000;
const CREDIT_A_DEVICE: usize = 50;

#[derive(Default)]
pub(super) struct Catalogue {
    pools: FxHashMap<Name, Pool>,
    /// By slice.
    pool_of: FxHashMap<Name, Name>,
    changed: BTreeSet<Name>,
    pub devices: FxHashMap<Name, Arc<Device>>,
    local: FxHashMap<Name, Vec<Arc<Device>>>,
    /// Those that several nodes may reach.
    pub far: BTreeMap<Name, Arc<Device>>,
    /// The pools that offer nothing, because a slice is missing or a device is repeated; each with its nodes.
    pub incomplete: BTreeMap<Name, FxHashSet<Name>>,
    pub classes: FxHashMap<Name, Class>,
    pub selected: FxHashMap<Selection, Selected>,
    /// The input has no slices, so the channels in it are made up.
    pub assumes_channels: bool,
    /// The nodes whose offers and charges must be worked out again; or all of them.
    pub touched: FxHashSet<Name>,
    pub all_touched: bool,
}

#[derive(Default)]
struct Pool {
    slices: BTreeMap<Name, Slice>,
    offered: Vec<Arc<Device>>,
}

pub(super) struct Selected {
    pub selectors: Result<Vec<(Name, Selector)>, Reason>,
    /// Each with whether it can be allocated.
    matches: FxHashMap<Name, (Arc<Device>, bool)>,
    pub errors: BTreeMap<Name, (Reach, String)>,
    pub summary: Summary,
    /// The steps that its selectors may still take.
    credit: usize,
}

/// What holds of all the devices that match.
#[derive(Default)]
pub(super) struct Summary {
    pub accelerator: Option<Name>,
    /// The fewest that a node with any has.
    pub least: usize,
    pub drivers: BTreeSet<Name>,
    pub has_local: bool,
    pub has_far: bool,
    pub has_channels: bool,
    pub has_usable: bool,
    /// Why some are left out.
    pub unsupported: Option<&'static str>,
}

impl Catalogue {
    pub fn has_changed(&self) -> bool {
        !self.changed.is_empty() || !self.touched.is_empty() || self.all_touched
    }

    pub fn has_slices(&self) -> bool {
        !self.pool_of.is_empty()
    }

    pub fn set_slice(&mut self, name: &Name, slice: Option<Slice>) {
        let pool = self.pool_of.remove(name);
        let before = pool.as_ref().and_then(|pool| self.pools.get_mut(pool)?.slices.remove(name));
        if before != slice {
            self.changed.extend(pool.into_iter().chain(slice.iter().map(|slice| slice.pool.clone())));
        }
        if let Some(slice) = slice {
            self.pool_of.insert(name.clone(), slice.pool.clone());
            self.pools.entry(slice.pool.clone()).or_default().slices.insert(name.clone(), slice);
        }
    }

    /// Returns whether it has changed.
    pub fn set_class(&mut self, name: &Name, class: Option<Class>) -> bool {
        if self.classes.get(name) == class.as_ref() {
            return false;
        }
        self.classes.remove(name);
        self.classes.extend(class.map(|class| (name.clone(), class)));
        for (selection, _) in Vec::from_iter(self.selected.extract_if(|selection, _| selection.class == *name)) {
            self.select(&selection, SHARED_CREDIT);
            self.all_touched = true;
        }
        true
    }

    /// Takes in the pools that have changed, and returns whether there were any.
    pub fn review(&mut self) -> bool {
        if self.changed.is_empty() {
            return false;
        }
        self.selected.values_mut().for_each(|selected| selected.credit = SHARED_CREDIT);
        for name in std::mem::take(&mut self.changed) {
            let Some(mut pool) = self.pools.remove(&name) else { continue };
            std::mem::take(&mut pool.offered).iter().for_each(|device| self.withdraw(device));
            self.touched.extend(self.incomplete.remove(&name).into_iter().flatten());
            let Some(generation) = pool.slices.values().map(|slice| slice.generation).max() else { continue };
            let newest: Vec<_> = pool.slices.values().filter(|slice| slice.generation == generation).collect();
            let devices: Vec<_> = newest.iter().flat_map(|slice| slice.devices.iter().cloned()).collect();
            let distinct = FxHashSet::from_iter(devices.iter().map(|device| &device.id)).len();
            if distinct == devices.len() && newest.iter().all(|slice| [0, newest.len()].contains(&slice.count)) {
                devices.iter().for_each(|device| self.offer(device));
                pool.offered = devices;
            } else {
                let nodes = FxHashSet::from_iter(devices.iter().filter_map(|device| device.reach.node().cloned()));
                self.touched.extend(nodes.iter().cloned());
                self.incomplete.insert(name.clone(), nodes);
            }
            self.pools.insert(name, pool);
        }
        self.selected.iter_mut().for_each(|(selection, selected)| selected.summarise(selection));
        true
    }

    fn offer(&mut self, device: &Arc<Device>) {
        self.devices.insert(device.id.clone(), device.clone());
        match device.reach.node() {
            Some(node) => {
                let local = self.local.entry(node.clone()).or_default();
                local.insert(
                    local.partition_point(|other| natural_order(&other.id, &device.id).is_lt()),
                    device.clone(),
                );
            }
            None => drop(self.far.insert(device.id.clone(), device.clone())),
        }
        self.selected.iter_mut().for_each(|(selection, selected)| selected.judge(selection, device));
        self.touch(&device.id);
    }

    fn withdraw(&mut self, device: &Device) {
        self.touch(&device.id);
        self.devices.remove(&device.id);
        self.far.remove(&device.id);
        if let Some((node, local)) = device.reach.node().and_then(|node| Some((node, self.local.get_mut(node)?))) {
            local.retain(|other| other.id != device.id);
            if local.is_empty() {
                self.local.remove(node);
            }
        }
        for selected in self.selected.values_mut() {
            selected.matches.remove(&device.id);
            selected.errors.remove(&device.id);
        }
    }

    /// Notes the nodes that reach a device.
    pub fn touch(&mut self, device: &str) {
        match self.devices.get(device).map(|device| device.reach.node()) {
            Some(Some(node)) => drop(self.touched.insert(node.clone())),
            Some(None) => self.all_touched = true,
            None => {}
        }
    }

    pub fn touch_matches(&mut self, selection: &Selection) {
        let Some(selected) = self.selected.get(selection) else { return };
        self.all_touched |= selected.summary.has_far;
        self.touched.extend(selected.matches.values().filter_map(|(device, _)| device.reach.node().cloned()));
    }

    /// Keeps a selection's matches current from now on. Returns what is left of the `shared` credit.
    pub fn select(&mut self, selection: &Selection, shared: usize) -> usize {
        if self.selected.contains_key(selection) {
            return shared;
        }
        let ((matches, errors, summary), credit) = (Default::default(), shared + OWN_CREDIT);
        let mut selected = Selected { selectors: self.compile(selection), matches, errors, summary, credit };
        self.devices.values().for_each(|device| selected.judge(selection, device));
        selected.summarise(selection);
        let left = selected.credit.min(shared);
        self.selected.insert(selection.clone(), selected);
        left
    }

    pub fn keep_only(&mut self, selections: &FxHashSet<&Selection>) {
        self.selected.retain(|selection, _| selections.contains(selection));
    }

    fn compile(&self, selection: &Selection) -> Result<Vec<(Name, Selector)>, Reason> {
        let Some(class) = self.classes.get(&selection.class) else {
            let what = format!("the DeviceClass `{}`, which does not exist", clipped(&selection.class));
            return Err(Reason::Awaiting { culprit: "resourceClaims".into(), what });
        };
        let compile = |text: &Name| match Selector::compile(text) {
            Ok(selector) => Ok((text.clone(), selector)),
            Err(why) => Err(malformed("resourceClaims", format!("The device selector `{}` {why}", clipped(text)))),
        };
        class.selectors.iter().chain(&selection.selectors).map(compile).collect()
    }

    /// The devices that a node reaches, in a stable order.
    pub fn on(&self, node: &str, labels: &Labels) -> Vec<Arc<Device>> {
        let far = self.far.values().filter(|device| device.reach.includes(node, labels));
        self.local.get(node).into_iter().flatten().chain(far).cloned().collect()
    }

    pub fn has_local(&self, node: &str) -> bool {
        self.local.contains_key(node)
    }

    pub fn has_channel(&self, node: &str) -> bool {
        self.local.get(node).is_some_and(|local| local.iter().any(|device| device.is_channel()))
    }

    pub fn problem(&self, asks: &[Arc<Ask>], node: &str, devices: &[Arc<Device>]) -> Problem {
        let is_complete = !self.incomplete.values().any(|nodes| nodes.contains(node));
        Problem::new(asks, devices, is_complete, |selection, device| self.selected.get(selection)?.verdict(device))
    }
}

impl Selected {
    /// `None` if it does not match, and otherwise whether it can be allocated.
    pub fn verdict(&self, device: &Device) -> Option<bool> {
        self.matches.get(&device.id).map(|(_, is_usable)| *is_usable)
    }

    fn judge(&mut self, selection: &Selection, device: &Arc<Device>) {
        let Ok(selectors) = &mut self.selectors else { return };
        self.credit += CREDIT_A_DEVICE;
        for (text, selector) in selectors {
            match selector.selects(device, &mut self.credit) {
                _ if self.credit == 0 => {
                    let problem = "Its device selectors take too many steps over all the cluster's devices".into();
                    self.selectors = Err(malformed("resourceClaims", problem));
                    self.matches.clear();
                    return self.errors.clear();
                }
                Ok(true) => {}
                Ok(false) => return,
                Err(why) => {
                    let (text, id) = (clipped(text), &device.id);
                    let problem = format!("The device selector `{text}` fails on the device {id}: {why}");
                    return drop(self.errors.insert(id.clone(), (device.reach.clone(), problem)));
                }
            }
        }
        let is_usable = device.unsupported.is_none() && selection.tolerates(device);
        self.matches.insert(device.id.clone(), (device.clone(), is_usable));
    }

    fn summarise(&mut self, selection: &Selection) {
        let mut summary = Summary { has_channels: &*selection.class == CHANNEL_CLASS, ..Summary::default() };
        let (mut counts, mut kinds) = (FxHashMap::<_, usize>::default(), FxHashSet::default());
        for (device, is_usable) in self.matches.values() {
            *counts.entry(device.reach.node()).or_default() += 1;
            kinds.insert((&device.driver, &device.accelerator));
            summary.has_channels = summary.has_channels || device.is_channel();
            summary.has_usable |= is_usable;
            summary.unsupported = summary.unsupported.max(device.unsupported);
        }
        summary.has_far = counts.contains_key(&None);
        summary.has_local = counts.keys().any(Option::is_some);
        summary.least = counts.into_values().min().filter(|_| !summary.has_far).unwrap_or(1);
        summary.drivers = kinds.iter().map(|(driver, _)| Name::clone(driver)).collect();
        summary.accelerator = match kinds.iter().next() {
            Some((_, first)) => (*first).clone().filter(|_| kinds.iter().all(|(_, other)| other == first)),
            // Drivers name their main class after themselves.
            None => accelerator_of(&selection.class).map(Name::from),
        };
        self.summary = summary;
    }
}
