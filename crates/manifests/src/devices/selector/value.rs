//! The values that a selector computes with.

use std::cmp::Ordering;
use std::sync::Arc;

use closeranks_engine::Name;

use crate::devices::device::Attribute;
use crate::rules::clipped;

#[derive(Clone, Debug)]
pub(super) enum Value {
    Null,
    Bool(bool),
    /// Signed or not.
    Int(i128),
    Double(f64),
    Text(Name),
    List(Arc<[Value]>),
    Map(Arc<[(Value, Value)]>),
    /// In thousandths.
    Quantity(i128),
    Version(Arc<Version>),
    Optional(Option<Arc<Value>>),
    Device,
    /// `device.attributes`, or else `device.capacity`; or one domain of it.
    Table {
        is_capacity: bool,
        domain: Option<Name>,
    },
}

impl Value {
    pub fn of(attribute: &Attribute) -> Result<Value, String> {
        Ok(match attribute {
            Attribute::Int(number) => Value::Int((*number).into()),
            Attribute::Bool(flag) => Value::Bool(*flag),
            Attribute::Text(text) => Value::Text(text.clone()),
            Attribute::Version(text) => Value::Version(Version::parse(text, false)?.into()),
            Attribute::Amount(amount) => Value::Quantity((*amount).into()),
            Attribute::List(items) => Value::List(items.iter().map(Value::of).collect::<Result<_, _>>()?),
        })
    }

    pub fn optional(value: Option<Value>) -> Value {
        Value::Optional(value.map(Arc::new))
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "bool",
            Value::Int(_) => "int",
            Value::Double(_) => "double",
            Value::Text(_) => "string",
            Value::List(_) => "list",
            Value::Map(_) | Value::Table { .. } => "map",
            Value::Quantity(_) => "quantity",
            Value::Version(_) => "semver",
            Value::Optional(_) => "optional",
            Value::Device => "device",
        }
    }

    /// Takes its size off `steps`, or gives `None` once those run out.
    pub fn weigh(&self, steps: &mut usize) -> Option<()> {
        *steps = steps.checked_sub(if let Value::Text(text) = self { 1 + text.len() / 32 } else { 1 })?;
        match self {
            Value::List(items) => items.iter().try_for_each(|item| item.weigh(steps)),
            Value::Map(pairs) => pairs.iter().try_for_each(|(key, value)| key.weigh(steps).and(value.weigh(steps))),
            Value::Optional(Some(inner)) => inner.weigh(steps),
            _ => Some(()),
        }
    }

    pub fn depth(&self) -> usize {
        let below = match self {
            Value::List(items) => items.iter().map(Value::depth).max(),
            Value::Map(pairs) => pairs.iter().map(|(key, value)| key.depth().max(value.depth())).max(),
            Value::Optional(inner) => inner.as_deref().map(Value::depth),
            _ => None,
        };
        1 + below.unwrap_or(0)
    }

    /// For the kinds that the operators order.
    pub fn order(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
            (Value::Int(a), Value::Double(b)) => (*a as f64).partial_cmp(b),
            (Value::Double(a), Value::Int(b)) => a.partial_cmp(&(*b as f64)),
            (Value::Double(a), Value::Double(b)) => a.partial_cmp(b),
            (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }

    /// For the kinds that `compareTo` orders.
    pub fn compare(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Value::Quantity(a), Value::Quantity(b)) => Some(a.cmp(b)),
            (Value::Version(a), Value::Version(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) => true,
            (Value::List(a), Value::List(b)) => a == b,
            (Value::Map(a), Value::Map(b)) => a.len() == b.len() && a.iter().all(|pair| b.contains(pair)),
            (Value::Optional(a), Value::Optional(b)) => a == b,
            _ => self.order(other).or_else(|| self.compare(other)) == Some(Ordering::Equal),
        }
    }
}

/// A semantic version, ordered by precedence.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    pub numbers: [u64; 3],
    is_release: bool,
    prerelease: Vec<Result<u64, String>>,
}

impl Version {
    /// A loose one may begin with `v`, and lack its minor and patch numbers.
    pub fn parse(text: &str, is_loose: bool) -> Result<Version, String> {
        let wrong = || format!("`{}` is not a version such as 1.2.0", clipped(text));
        let bare = text.split('+').next().unwrap_or(text);
        let bare = bare.strip_prefix('v').filter(|_| is_loose).unwrap_or(bare);
        let (core, tail) = bare.split_once('-').map_or((bare, None), |(core, tail)| (core, Some(tail)));
        let mut numbers: Vec<u64> = core.split('.').map(str::parse).collect::<Result<_, _>>().map_err(|_| wrong())?;
        if is_loose && numbers.len() < 3 {
            numbers.resize(3, 0);
        }
        let parts = tail.into_iter().flat_map(|tail| tail.split('.'));
        Ok(Version {
            numbers: numbers.try_into().map_err(|_| wrong())?,
            is_release: tail.is_none(),
            prerelease: parts.map(|part| part.parse().map_err(|_| part.to_owned())).collect(),
        })
    }
}
