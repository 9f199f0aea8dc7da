//! `--constraint`.

/// Whether a node with these features meets it. `None` for a form that is about the job's nodes together, such as
/// `[a|b]` or `a*2`, and for one that is not understood.
pub fn meets(constraint: &str, features: &[String]) -> Option<bool> {
    // Slurm reads from left to right, with no operator before another, and parentheses are one deep.
    let (mut outer, mut value, mut joiner) = (None, true, '&');
    let join = |left: bool, joiner: char, right: bool| if joiner == '|' { left || right } else { left && right };
    for piece in constraint.split_inclusive(['&', ',', '|', '(', ')']) {
        let (name, sign) =
            piece.strip_suffix(['&', ',', '|', '(', ')']).map_or((piece, None), |it| (it, piece.chars().last()));
        if name.contains(['[', ']', '*', '!']) {
            return None;
        } else if !name.is_empty() {
            value = join(value, joiner, features.iter().any(|feature| feature == name));
        }
        match sign {
            Some('(') if outer.is_some() => return None,
            Some('(') => (outer, value, joiner) = (Some((value, joiner)), true, '&'),
            Some(')') => value = outer.take().map(|(left, joiner)| join(left, joiner, value))?,
            Some(sign) => joiner = sign,
            None => {}
        }
    }
    outer.is_none().then_some(value)
}
