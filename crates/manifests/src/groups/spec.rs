//! The one form that every dialect's group is translated into.

use closeranks_engine::{Millis, Name, Reason, Requirement};

use crate::api::Meta;
use crate::rules::Stated;
use crate::template::{Template, non_empty};
use crate::workloads::{Role, Runs, Workload};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spec {
    /// The gang without its roles: its age, its queue and the rules in the object's own annotations.
    pub head: Workload,
    pub root: Branch,
    pub sorting: Sorting,
    /// The controller that made the object.
    pub maker: Option<Maker>,
    /// How long after its first pod is bound the room of stand-ins is kept.
    pub patience: Option<Millis>,
    /// It asks for nothing, so its pods go as they would without it.
    pub is_void: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Maker {
    pub kind: Name,
    pub name: Name,
    pub uid: Option<Name>,
}

/// How a pod finds its leaf.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Sorting {
    /// The root is the only leaf.
    #[default]
    Flat,
    /// It names the leaf, with this key.
    ByName(&'static str),
    /// The leaf is the group that it names.
    ByGroup,
    /// By the first [`Split`] that selects it, else by its task's name, else into the leaf that has no name.
    BySelector,
}

/// The whole group, or a subgroup at any depth.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Branch {
    /// What its pods call it.
    pub name: Name,
    /// What messages call it, such as "subgroup decode". Empty for the whole.
    pub title: String,
    pub rules: Stated,
    pub least: Least,
    pub branches: Vec<Branch>,
    pub filling: Filling,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Least {
    /// What each of its branches, or of the owners in it, needs.
    #[default]
    All,
    Pods(usize),
    /// Any so many of its branches.
    Branches(usize),
}

/// Where a leaf's members come from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Filling {
    /// The pods and owners that name it.
    #[default]
    Joined,
    /// The same, but it does not wait for them: room is kept for pods like this one.
    StandIn(Box<Template>),
    /// The object declares them itself.
    Declared(Box<Role>, Option<Runs>),
    Split(Box<Split>),
}

/// Makes a subgroup of the selected pods for each set of values that they have for `keys`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Split {
    pub selector: Vec<Requirement>,
    pub keys: Vec<Name>,
    /// The minimum and the rules of each.
    pub size: usize,
    pub rules: Stated,
}

impl Spec {
    pub fn of(meta: &Meta, root: Branch) -> Spec {
        let maker = Maker::of(meta);
        // A controller copies its owner's annotations onto the group, and they count once.
        let rules = if maker.is_some() { Stated::default() } else { Stated::read(meta) };
        let head = Workload { uid: non_empty(&meta.uid), created: meta.created(), rules, ..Workload::default() };
        Spec { head, root, maker, ..Spec::default() }
    }

    pub fn refuse(&mut self, reason: Option<Reason>) {
        self.head.rules.refuse(reason);
    }

    pub fn refused(mut self, reason: Reason) -> Spec {
        self.refuse(Some(reason));
        self
    }

    /// Whether it has members though nothing names it.
    pub fn declares(&self) -> bool {
        self.root.walk().any(|branch| matches!(branch.filling, Filling::Declared(..)))
    }

    /// Whether it has neither members of its own nor a mistake to report.
    pub fn is_empty(&self) -> bool {
        self.stated_size() == 0 && self.head.rules.obstacle.is_none()
    }

    /// At least as many members as it has before anything names it.
    pub fn stated_size(&self) -> usize {
        let size = |branch: &Branch| match (&branch.filling, branch.least) {
            (Filling::Declared(role, _), _) => role.count(),
            (Filling::Split(split), Least::Branches(least)) => split.size.saturating_mul(least),
            (_, Least::Pods(least)) if branch.branches.is_empty() => least,
            _ => 0,
        };
        let in_all = if let Least::Pods(least) = self.root.least { least } else { 0 };
        self.root.walk().map(size).fold(0, usize::saturating_add).max(in_all)
    }
}

impl Maker {
    pub fn of(meta: &Meta) -> Option<Maker> {
        let owner = meta.owner()?;
        Some(Maker { kind: owner.kind.as_str().into(), name: owner.name.as_str().into(), uid: non_empty(&owner.uid) })
    }
}

impl Branch {
    /// `word` is the dialect's for such a part.
    pub fn new(word: &str, name: &str, least: Least, rules: Stated) -> Branch {
        let name = super::bounded(name);
        Branch { title: format!("{word} {name}"), name, rules, least, ..Branch::default() }
    }

    pub fn whole(least: Least, rules: Stated, branches: Vec<Branch>) -> Branch {
        Branch { rules, least, branches, ..Branch::default() }
    }

    /// This and all below it.
    pub fn walk(&self) -> impl Iterator<Item = &Branch> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let branch = stack.pop()?;
            stack.extend(branch.branches.iter().rev());
            Some(branch)
        })
    }
}

/// The first name that comes twice.
pub(super) fn repeated<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = rustc_hash::FxHashSet::default();
    names.into_iter().find(|name| !seen.insert(*name))
}
