//! Recognising the usual reasons why text does not parse, which say more than the parser's own message.

use crate::Error;
use crate::source::Source;

pub(super) const TAB: &str = "this line is indented with a tab; YAML needs spaces";
pub(super) const CUT_SHORT: &str = "the file ends in the middle of an object; is it cut short?";

/// A YAML syntax error, or its likelier cause if one shows on that line or the one before.
pub(super) fn syntax_error(source: &Source, offset: usize, message: &str) -> Error {
    let (start, line) = source.line_at(offset);
    let before = source.line_at(source.text[..start].trim_ascii_end().len());
    // Further along the line before, `{{` is as likely to be text, such as an alert's message.
    let before = Some(before).filter(|(_, line)| line.trim_start().starts_with(['{', '<']));
    for (start, line) in [(start, line)].into_iter().chain(before) {
        if let Some(at) = template_action(line) {
            let message = "`{{ }}` is a template that has not been rendered; pass the output of `helm template`";
            return source.error(start + at, message);
        }
        if line.starts_with("<<<<<<< ") {
            return source.error(start, "this file has an unresolved merge conflict");
        }
    }
    let indentation = &line[..line.len() - line.trim_start().len()];
    match indentation.char_indices().find(|&(_, c)| c != ' ') {
        Some((at, '\t')) => source.error(start + at, TAB),
        Some((at, '\u{a0}')) => {
            source.error(start + at, "this line is indented with a no-break space; use plain spaces")
        }
        _ => source.error(offset, message),
    }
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

/// What to say about kubectl output that was saved without `-o yaml`.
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
    } else {
        None
    }
}
