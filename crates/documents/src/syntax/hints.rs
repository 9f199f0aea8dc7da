//! Recognising the usual reasons why text does not parse, which say more than the parser's own message.

use crate::Error;
use crate::source::Source;

pub(super) const TAB: &str = "this line is indented with a tab; YAML needs spaces";
pub(super) const NO_BREAK_SPACE: &str = "this is a no-break space (U+00A0); YAML needs plain spaces";
pub(super) const CUT_SHORT: &str = "the file ends in the middle of an object; is it cut short?";

/// A YAML syntax error, or its likelier cause if one shows on that line or the one before.
pub(super) fn syntax_error(source: &Source, offset: usize, message: &str) -> Error {
    let (start, line) = source.line_at(offset);
    let before = source.line_at(source.text[..start].trim_ascii_end().len());
    // Further along the line before, `{{` is as likely to be text, such as an alert's message.
    let before_template = template_action(before.1).filter(|&at| before.1[..at].trim().is_empty());
    let template = template_action(line).map(|at| start + at).or(before_template.map(|at| before.0 + at));
    if let Some(at) = template {
        return source
            .error(at, "`{{ }}` is a template that has not been rendered; pass the output of `helm template`");
    }
    let indentation = &line[..line.len() - line.trim_start().len()];
    if let Some(at) = indentation.find('\t') {
        return source.error(start + at, TAB);
    }
    [(start, line), before]
        .into_iter()
        .find_map(|(start, line)| foreign_text(line).map(|(at, cause)| source.error(start + at, cause)))
        .unwrap_or_else(|| source.error(offset, message))
}

/// What pasting or merging has left on a line, and where.
fn foreign_text(line: &str) -> Option<(usize, &'static str)> {
    let content = line.trim_ascii_start();
    let cause = if content.starts_with("<<<<<<< ") {
        "this file has an unresolved merge conflict"
    } else if content.starts_with("```") {
        "this is a Markdown code fence; remove it and the one at the end"
    } else if content.starts_with("//") || content.starts_with("/*") {
        "neither JSON nor YAML has comments like this; remove it, or start it with `#`"
    } else {
        return line.find(":\u{a0}").map(|at| (at + 1, NO_BREAK_SPACE));
    };
    Some((line.len() - content.len(), cause))
}

/// Where `{{` stands on a line, outside quotes and comments.
fn template_action(line: &str) -> Option<usize> {
    let at = line.find("{{")?;
    let is_inside = |quote| line[..at].matches(quote).count() % 2 == 1;
    (!is_inside('"') && !is_inside('\'') && !line[..at].contains('#')).then_some(at)
}

pub(super) fn is_on_last_line(source: &Source, offset: usize) -> bool {
    let (start, line) = source.line_at(offset);
    source.text[start + line.len()..].trim_ascii().is_empty()
}

/// Whether text that starts as JSON has a comment line or a document marker, and so was meant as YAML.
pub(super) fn has_yaml_lines(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("---") || line.trim_ascii_start().starts_with('#'))
}

/// What to say about text from kubectl that is not YAML or JSON.
pub(super) fn other_kubectl_output(text: &str) -> Option<&'static str> {
    let head = &text[..text.floor_char_boundary(4096)];
    let first = head.trim_ascii_start().lines().next()?;
    let has_line = |prefix| head.lines().any(|line| line.starts_with(prefix));
    if has_line("apiVersion:") {
        None
    } else if first.starts_with("Name:  ") && (has_line("Labels:") || has_line("Namespace:")) {
        Some("this is the output of `kubectl describe`; save `kubectl get ... -o yaml` instead")
    } else if first.starts_with("NAME  ") || first.starts_with("NAMESPACE  ") {
        Some("this is a table from `kubectl get`; run it again with `-o yaml`")
    } else if ["Error from server", "The connection to the server", "No resources found"]
        .iter()
        .any(|start| first.starts_with(start))
    {
        Some("this is a message from kubectl, not its output; run the command again and check that it succeeds")
    } else {
        None
    }
}
