//! What a scalar without quotes means to kubectl, which reads YAML 1.1.

pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => Some(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// Decimal, `0x`, `0b`, and octal with `0o` or a bare leading zero. Underscores may separate digits.
pub(crate) fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', _, ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', _, ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', _, ..] => (2, &unsigned[2..]),
        [b'0', ..] if !unsigned.contains(['8', '9']) => (8, unsigned),
        [b'0'..=b'9', ..] => (10, unsigned),
        _ => return None,
    };
    let magnitude = digits
        .chars()
        .filter(|&c| c != '_')
        .try_fold(0i128, |sum, digit| sum.checked_mul(radix.into())?.checked_add(digit.to_digit(radix)?.into()))?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// Any finite number. Kubernetes stores JSON, which has no infinity and no NaN.
pub(crate) fn float(text: &str) -> Option<f64> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '-' | '+' | '.')) {
        return None;
    }
    match integer(text) {
        Some(whole) => Some(whole as f64),
        None => text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite()),
    }
}

/// The number, if printing the `f64` gives back the value written. That holds up to 15 significant digits.
pub(crate) fn exact_float(text: &str) -> Option<f64> {
    let number = float(text)?;
    let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
    let significant = mantissa.trim_matches(|c| !matches!(c, '1'..='9')).bytes().filter(u8::is_ascii_digit).count();
    (significant == 0 || (significant <= f64::DIGITS as usize && number.is_normal())).then_some(number)
}

/// An integer in any spelling that kubectl sends to the server as one, which includes `4.0` and `1e3`.
pub(crate) fn whole_number(text: &str) -> Option<i128> {
    integer(text).or_else(|| exact_float(text).filter(|number| number.fract() == 0.0).map(|number| number as i128))
}
