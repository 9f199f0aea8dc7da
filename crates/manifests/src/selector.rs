//! Kubernetes' selectors of labels and of nodes, as the engine's requirements.

use closeranks_engine::{Labels, Name, Reason, Requirement, Subject, Test};

use crate::api::{self, Expression, LabelSelector, NodeSelector, Operator};
use crate::rules::{clipped, malformed};

pub(crate) fn one_of(key: &str, values: impl IntoIterator<Item = impl Into<Name>>) -> Requirement {
    Requirement { subject: Subject::Label(key.into()), test: Test::In(values.into_iter().map(Into::into).collect()) }
}

pub(crate) fn exact_matches(labels: &api::Strings) -> impl Iterator<Item = Requirement> {
    labels.iter().map(|(key, value)| one_of(key, [value.as_str()]))
}

pub(crate) fn selects(selector: &[Requirement], labels: &Labels) -> bool {
    selector.iter().all(|requirement| requirement.holds("", labels))
}

/// The error completes a sentence that begins with whose selector it is.
pub(crate) fn of_labels(selector: &LabelSelector) -> Result<Vec<Requirement>, String> {
    let expressions = selector.match_expressions.iter().map(|expression| {
        let compares = matches!(expression.operator, Operator::Gt | Operator::Lt);
        label_requirement(expression).ok().filter(|_| !compares).ok_or_else(|| {
            let key = clipped(&expression.key);
            format!("selector must test `{key}` by In or NotIn with values, Exists or DoesNotExist")
        })
    });
    exact_matches(&selector.match_labels).map(Ok).chain(expressions).collect()
}

/// Its terms, of which one must hold in full.
pub(crate) fn of_nodes(selector: &NodeSelector) -> Result<Vec<Vec<Requirement>>, Reason> {
    let term = |term: &api::NodeSelectorTerm| {
        let labels = term.match_expressions.iter().map(label_requirement);
        labels.chain(term.match_fields.iter().map(field_requirement)).collect()
    };
    selector.node_selector_terms.iter().map(term).collect()
}

pub(crate) fn label_requirement(expression: &Expression) -> Result<Requirement, Reason> {
    let Expression { key, operator, values } = expression;
    let listed = || values.iter().map(|value| value.as_str().into()).collect();
    let bound = || match &values[..] {
        [value] if let Ok(number) = value.parse() => Ok(number),
        _ => Err(Reason::Malformed {
            culprit: key.as_str().into(),
            problem: format!(
                "The node affinity compares `{key}` by {operator:?}, which needs exactly one whole number"
            ),
        }),
    };
    // The API server refuses these, and `NotIn` with no values would let every node pass.
    if matches!(operator, Operator::In | Operator::NotIn) && values.is_empty() {
        return Err(malformed(key, format!("The node affinity tests `{key}` by {operator:?}, which needs `values`")));
    }
    let test = match operator {
        Operator::In => Test::In(listed()),
        Operator::NotIn => Test::NotIn(listed()),
        Operator::Exists => Test::Exists,
        Operator::DoesNotExist => Test::DoesNotExist,
        Operator::Gt => Test::Above(bound()?),
        Operator::Lt => Test::Below(bound()?),
    };
    Ok(Requirement { subject: Subject::Label(key.as_str().into()), test })
}

fn field_requirement(expression: &Expression) -> Result<Requirement, Reason> {
    if expression.key != "metadata.name" {
        let problem = format!("The node affinity matches the field `{}`; only `metadata.name` can be", expression.key);
        return Err(Reason::Malformed { culprit: expression.key.as_str().into(), problem });
    }
    Ok(Requirement { subject: Subject::NodeName, ..label_requirement(expression)? })
}
