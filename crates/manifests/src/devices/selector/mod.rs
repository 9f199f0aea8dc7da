//! CEL expressions that select devices.
//!
//! The `cel` crate parses them. They are evaluated here, because its interpreter cannot be held to a cost.

mod evaluate;
mod functions;
mod value;

use cel::common::ast::{EntryExpr, Expr, IdedExpr};
use cel::parser::PrattParser;
use rustc_hash::FxHashMap;

use self::evaluate::{Evaluation, Question};
use self::functions::Patterns;
use super::Device;
use super::device::Attribute;
use crate::rules::clipped;

/// The API's limit, in bytes.
const LONGEST: usize = 10 * 1024;
const DEEPEST: usize = 100;
/// Room for the parser to recurse once for each byte.
const PARSER_STACK: usize = 128 << 20;
const MOST_REMEMBERED: usize = 1024;
/// In steps of evaluation.
const COST_OF_A_PATTERN: usize = 100_000;

pub(crate) struct Selector {
    tree: IdedExpr,
    /// All that it has asked of any device. Devices that answer alike get one verdict.
    questions: Vec<Question>,
    patterns: Patterns,
    verdicts: FxHashMap<Vec<Option<Attribute>>, Result<bool, String>>,
}

impl Selector {
    /// The error completes "the selector …".
    pub fn compile(expression: &str) -> Result<Selector, String> {
        if expression.len() > LONGEST {
            return Err(format!("is longer than {LONGEST} bytes"));
        }
        let parse = || {
            let parser = PrattParser::new().enable_optional_syntax(true);
            let tree = parser.parse(expression).map_err(|errors| {
                format!(
                    "is not valid CEL: {}",
                    errors.errors.first().map_or(String::new(), |error| clipped(&error.msg))
                )
            })?;
            examine(&tree, DEEPEST).map(|()| tree)
        };
        let tree = std::thread::scope(|scope| {
            let parser = std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, parse);
            parser.ok().and_then(|parser| parser.join().ok()).unwrap_or_else(|| Err("could not be parsed".into()))
        })?;
        Ok(Selector { tree, questions: Vec::new(), patterns: Patterns::default(), verdicts: FxHashMap::default() })
    }

    /// Takes the steps that it spends from `credit`.
    pub fn selects(&mut self, device: &Device, credit: &mut usize) -> Result<bool, String> {
        *credit = credit.saturating_sub(self.questions.len());
        let answers = |questions: &[Question]| Vec::from_iter(questions.iter().map(|question| question.put(device)));
        if let Some(verdict) = self.verdicts.get(&answers(&self.questions)) {
            return verdict.clone();
        }
        let (known, compiled) = (self.questions.len(), self.patterns.count());
        let (verdict, steps) = Evaluation::new(device, &mut self.questions, &mut self.patterns).decide(&self.tree);
        *credit = credit.saturating_sub(steps + (self.patterns.count() - compiled) * COST_OF_A_PATTERN);
        if self.questions.len() > known || self.verdicts.len() >= MOST_REMEMBERED {
            self.verdicts.clear();
        }
        self.verdicts.insert(answers(&self.questions), verdict.clone());
        verdict
    }
}

/// Refuses a tree that is too deep to walk, or has a function that is not known.
fn examine(tree: &IdedExpr, depth: usize) -> Result<(), String> {
    let below: Vec<&IdedExpr> = match &tree.expr {
        _ if depth == 0 => return Err(format!("is nested more than {DEEPEST} deep")),
        Expr::Call(call) if !functions::is_known(&call.func_name) => {
            return Err(format!("calls `{}`, which closeranks does not have", clipped(&call.func_name)));
        }
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::Comprehension(c) => vec![&c.iter_range, &c.accu_init, &c.loop_cond, &c.loop_step, &c.result],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => (map.entries.iter())
            .flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Ident(_) | Expr::Literal(_) => Vec::new(),
        Expr::Struct(_) | Expr::Unspecified => return Err("builds a message, which a selector cannot".into()),
    };
    below.into_iter().try_for_each(|tree| examine(tree, depth - 1))
}
