//! Walks a selector's tree for one device.

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};
use closeranks_engine::Name;

use super::functions::Patterns;
use super::value::Value;
use super::{DEEPEST, functions};
use crate::devices::device::{self, Attribute, Device, Table};
use crate::rules::clipped;

/// Each node of the tree costs one, and each value that a function is given costs its size.
const STEPS: usize = 20_000;
/// What matching a regular expression costs.
const STEPS_TO_MATCH: usize = 400;

/// Something that a selector has read of a device.
#[derive(PartialEq)]
pub(super) enum Question {
    Driver,
    Field {
        is_capacity: bool,
        domain: Name,
        name: Name,
    },
    /// Which fields there are.
    Names {
        is_capacity: bool,
    },
}

impl Question {
    pub fn put(&self, device: &Device) -> Option<Attribute> {
        match self {
            Question::Driver => Some(Attribute::Text(device.driver.clone())),
            Question::Field { is_capacity, domain, name } => {
                device::find(table(device, *is_capacity), domain, name).cloned()
            }
            Question::Names { is_capacity } => {
                let names = table(device, *is_capacity).iter().flat_map(|(domain, name, _)| [domain, name]);
                Some(Attribute::List(names.cloned().map(Attribute::Text).collect()))
            }
        }
    }
}

fn table(device: &Device, is_capacity: bool) -> &Table {
    if is_capacity { &device.capacity } else { &device.attributes }
}

type Outcome = Result<Value, String>;

pub(super) struct Evaluation<'a> {
    device: &'a Device,
    questions: &'a mut Vec<Question>,
    patterns: &'a mut Patterns,
    /// An accumulator may hold an error, which a later `true` or `false` outweighs.
    variables: Vec<(&'a str, Outcome)>,
    steps: usize,
}

impl<'a> Evaluation<'a> {
    pub fn new(device: &'a Device, questions: &'a mut Vec<Question>, patterns: &'a mut Patterns) -> Self {
        Evaluation { device, questions, patterns, variables: vec![("device", Ok(Value::Device))], steps: STEPS }
    }

    /// With the steps that it took.
    pub fn decide(mut self, tree: &'a IdedExpr) -> (Result<bool, String>, usize) {
        (self.test(tree), STEPS - self.steps)
    }

    fn test(&mut self, tree: &'a IdedExpr) -> Result<bool, String> {
        match self.value(tree)? {
            Value::Bool(flag) => Ok(flag),
            other => Err(format!("it gives a value of type {} where a bool is needed", other.kind())),
        }
    }

    fn spend(&mut self, value: &Value) -> Result<(), String> {
        value.weigh(&mut self.steps).ok_or_else(|| {
            self.steps = 0;
            format!("it takes more than {STEPS} steps")
        })
    }

    fn value(&mut self, tree: &'a IdedExpr) -> Outcome {
        self.spend(&Value::Null)?;
        match &tree.expr {
            Expr::Literal(literal) => Ok(match literal {
                LiteralValue::Boolean(flag) => Value::Bool(**flag),
                LiteralValue::Int(number) => Value::Int((**number).into()),
                LiteralValue::UInt(number) => Value::Int((**number).into()),
                LiteralValue::Double(number) => Value::Double(**number),
                LiteralValue::String(text) => Value::Text(text.inner().into()),
                LiteralValue::Null => Value::Null,
                LiteralValue::Bytes(_) => return Err("no attribute is made of bytes".into()),
            }),
            Expr::Ident(name) => match self.variables.iter().rev().find(|(known, _)| known == name) {
                Some((_, value)) => value.clone(),
                None => Err(format!("`{}` is not defined; a selector has only `device`", clipped(name))),
            },
            Expr::Select(select) => {
                let (from, key) = (self.value(&select.operand)?, Value::Text(select.field.as_str().into()));
                if select.test { self.has(&from, &key).map(Value::Bool) } else { self.index(&from, &key) }
            }
            Expr::List(list) if list.optional_indices.is_empty() => {
                let items = list.elements.iter().map(|item| self.value(item)).collect::<Result<_, _>>()?;
                self.bounded(Value::List(items))
            }
            Expr::Map(map) => {
                let pairs = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(pair) if !pair.optional => {
                        Ok((self.value(&pair.key)?, self.value(&pair.value)?))
                    }
                    _ => Err("optional entries are not supported".to_owned()),
                });
                let pairs = pairs.collect::<Result<_, _>>()?;
                self.bounded(Value::Map(pairs))
            }
            Expr::Comprehension(comprehension) => self.fold(comprehension),
            Expr::Call(call) => self.call(call),
            Expr::List(_) | Expr::Struct(_) | Expr::Unspecified => Err("optional entries are not supported".into()),
        }
    }

    fn bounded(&mut self, value: Value) -> Outcome {
        self.spend(&value)?;
        if value.depth() > DEEPEST { Err("it builds a value that is nested too deeply".into()) } else { Ok(value) }
    }

    fn with<T>(&mut self, name: &'a str, value: Outcome, then: impl FnOnce(&mut Self) -> T) -> T {
        self.variables.push((name, value));
        let outcome = then(self);
        self.variables.pop();
        outcome
    }

    fn fold(&mut self, fold: &'a ComprehensionExpr) -> Outcome {
        let range = self.value(&fold.iter_range)?;
        let items: Vec<_> = match self.spelt_out(range)? {
            Value::List(items) => items.to_vec(),
            Value::Map(pairs) => pairs.iter().map(|(key, _)| key.clone()).collect(),
            other => return Err(format!("a value of type {} has no elements", other.kind())),
        };
        let mut sum = self.value(&fold.accu_init);
        for item in items {
            let step =
                |this: &mut Self| Ok::<_, String>(this.test(&fold.loop_cond)?.then(|| this.value(&fold.loop_step)));
            match self.with(&fold.accu_var, sum.clone(), |this| this.with(&fold.iter_var, Ok(item), step))? {
                Some(next) => sum = next,
                None => break,
            }
        }
        self.with(&fold.accu_var, sum, |this| this.value(&fold.result))
    }

    fn call(&mut self, call: &'a CallExpr) -> Outcome {
        let library = match call.target.as_deref().map(|target| &target.expr) {
            Some(Expr::Ident(name)) if ["cel", "sets", "optional"].contains(&name.as_str()) => name.as_str(),
            _ => "",
        };
        match (call.func_name.as_str(), &call.args[..]) {
            (name @ (operators::LOGICAL_AND | operators::LOGICAL_OR), [left, right]) => {
                let decisive = name == operators::LOGICAL_OR;
                match self.test(left) {
                    Ok(flag) if flag == decisive => Ok(flag),
                    left => self.test(right).and_then(|flag| if flag == decisive { Ok(flag) } else { left }),
                }
                .map(Value::Bool)
            }
            (operators::CONDITIONAL, [test, yes, no]) => {
                self.test(test).and_then(|is| self.value(if is { yes } else { no }))
            }
            (operators::NOT_STRICTLY_FALSE, [inner]) => Ok(Value::Bool(self.test(inner) != Ok(false))),
            ("bind", [IdedExpr { expr: Expr::Ident(name), .. }, value, body]) if library == "cel" => {
                let value = self.value(value);
                self.with(name, value, |this| this.value(body))
            }
            (name, arguments) => {
                let trees = call.target.as_deref().filter(|_| library.is_empty()).into_iter().chain(arguments);
                let values: Vec<_> = trees.map(|tree| self.value(tree)).collect::<Result<_, _>>()?;
                self.apply(name, values)
            }
        }
    }

    fn apply(&mut self, name: &str, values: Vec<Value>) -> Outcome {
        match (name, &values[..]) {
            (operators::INDEX, [from, key]) => self.index(from, key),
            (operators::OPT_INDEX | operators::OPT_SELECT, [from, key]) => self.get(from, key).map(Value::optional),
            (operators::IN, [key, from @ (Value::Table { .. } | Value::Map(_))]) => {
                self.has(from, key).map(Value::Bool)
            }
            ("matches", [Value::Text(text), Value::Text(pattern)]) => {
                self.steps = self.steps.saturating_sub(STEPS_TO_MATCH);
                values.iter().try_for_each(|value| self.spend(value))?;
                self.patterns.matches(pattern, text).map(Value::Bool)
            }
            _ => {
                let values: Vec<_> = values.into_iter().map(|value| self.spelt_out(value)).collect::<Result<_, _>>()?;
                functions::apply(name, &values).and_then(|value| self.bounded(value))
            }
        }
    }

    fn ask(&mut self, question: Question) -> Result<Option<Value>, String> {
        let answer = question.put(self.device);
        if !self.questions.contains(&question) {
            if self.questions.len() >= STEPS / 20 {
                return Err("it reads too many attributes".into());
            }
            self.questions.push(question);
        }
        answer.as_ref().map(Value::of).transpose()
    }

    fn index(&mut self, from: &Value, key: &Value) -> Outcome {
        match (self.get(from, key)?, key) {
            (found, _) if matches!(from, Value::Optional(_)) => Ok(Value::optional(found)),
            (Some(found), _) => Ok(found),
            (None, Value::Text(key)) => Err(format!("no such key: {}", clipped(key))),
            (None, _) => Err("no such key or index".into()),
        }
    }

    fn has(&mut self, from: &Value, key: &Value) -> Result<bool, String> {
        match from {
            Value::Table { domain: None, .. } => self.spelt_out(from.clone()).and_then(|map| self.has(&map, key)),
            _ => Ok(self.get(from, key)?.is_some()),
        }
    }

    /// A domain that a device lacks is an empty map.
    fn get(&mut self, from: &Value, key: &Value) -> Result<Option<Value>, String> {
        Ok(match (from, key) {
            (Value::Device, Value::Text(field)) => match &**field {
                "driver" => self.ask(Question::Driver)?,
                "attributes" | "capacity" => Some(Value::Table { is_capacity: &**field == "capacity", domain: None }),
                // No device that allows it is allocated.
                "allowMultipleAllocations" => Some(Value::Bool(false)),
                _ => None,
            },
            (&Value::Table { is_capacity, domain: None }, Value::Text(domain)) => {
                Some(Value::Table { is_capacity, domain: Some(domain.clone()) })
            }
            (&Value::Table { is_capacity, domain: Some(ref domain) }, Value::Text(name)) => {
                self.ask(Question::Field { is_capacity, domain: domain.clone(), name: name.clone() })?
            }
            (Value::Map(pairs), key) => {
                self.spend(from)?;
                pairs.iter().find(|(own, _)| own == key).map(|(_, value)| value.clone())
            }
            (Value::List(items), Value::Int(at)) => usize::try_from(*at).ok().and_then(|at| items.get(at)).cloned(),
            (Value::Optional(Some(inner)), key) => self.get(inner, key)?,
            (Value::Optional(None), _) => None,
            _ => return Err(format!("a value of type {} has no field of type {}", from.kind(), key.kind())),
        })
    }

    /// Pays for a value, and makes a plain map of a part of the device.
    fn spelt_out(&mut self, value: Value) -> Outcome {
        self.spend(&value)?;
        let Value::Table { is_capacity, ref domain } = value else { return Ok(value) };
        self.ask(Question::Names { is_capacity })?;
        let mut pairs = Vec::new();
        for (own, name, _) in table(self.device, is_capacity) {
            let key = Value::Text(if domain.is_some() { name } else { own }.clone());
            if domain.as_ref().is_none_or(|domain| domain == own) && !pairs.iter().any(|(known, _)| *known == key) {
                self.spend(&key)?;
                pairs.push((key.clone(), self.index(&value, &key)?));
            }
        }
        Ok(Value::Map(pairs.into()))
    }
}
