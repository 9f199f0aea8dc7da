//! Kubernetes quantities, read exactly and rounded up as the kubelet rounds them.

use std::fmt;
use std::str::FromStr;

use closeranks_engine::CPU;
use serde::de::{self, Deserialize, Deserializer, Visitor};

/// In thousandths, rounded up. Amounts too large for any machine saturate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Quantity(u128);

impl Quantity {
    pub fn thousandths(self) -> u64 {
        self.0.try_into().unwrap_or(u64::MAX)
    }

    pub fn is_whole(self) -> bool {
        self.0.is_multiple_of(1000)
    }

    /// In the engine's unit for this resource.
    pub fn amount_of(self, resource: &str) -> u64 {
        if resource == CPU { self.thousandths() } else { self.units() }
    }

    pub fn units(self) -> u64 {
        self.0.div_ceil(1000).try_into().unwrap_or(u64::MAX)
    }
}

const DECIMAL: [(&str, i64); 10] =
    [("", 0), ("n", -9), ("u", -6), ("m", -3), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// Digits past these only round up, which leaves room in 128 bits for the largest binary suffix.
const SIGNIFICANT: u128 = 10u128.pow(19);

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unsigned = text.trim().strip_prefix(['+', '-']).unwrap_or(text.trim());
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c: char| c != '.' && !c.is_ascii_digit()).unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(format!("`{text}` is not a quantity such as 8, 500m or 64Gi"));
        }
        let (mut exponent, shift) = scale(suffix).ok_or_else(|| unknown_suffix(text, number, suffix))?;
        let (mut digits, mut inexact) = (0u128, false);
        for digit in whole.bytes().chain(fraction.bytes()).map(|byte| u128::from(byte - b'0')) {
            if digits < SIGNIFICANT {
                digits = digits * 10 + digit;
            } else {
                (exponent, inexact) = (exponent + 1, inexact || digit > 0);
            }
        }
        if digits > 0 && text.trim().starts_with('-') {
            return Err(format!("`{text}` is negative"));
        }
        let (value, exponent) = ((digits + u128::from(inexact)) << shift, exponent + 3 - fraction.len() as i64);
        let power = 10u128.saturating_pow(exponent.unsigned_abs().min(64) as u32);
        Ok(Quantity(if exponent >= 0 { value.saturating_mul(power) } else { value.div_ceil(power) }))
    }
}

/// The powers of ten and of two that a suffix stands for.
fn scale(suffix: &str) -> Option<(i64, u32)> {
    let decimal = DECIMAL.iter().find(|(known, _)| *known == suffix).map(|&(_, exponent)| (exponent, 0));
    let binary = || BINARY.iter().zip(1..).find(|(known, _)| **known == suffix).map(|(_, step)| (0, 10 * step));
    let written = || Some((suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(), 0));
    decimal.or_else(binary).or_else(written)
}

fn unknown_suffix(text: &str, number: &str, suffix: &str) -> String {
    let stem = suffix.trim().trim_end_matches(['B', 'b']);
    let mut known = BINARY.into_iter().chain(DECIMAL.into_iter().rev().map(|(known, _)| known));
    // A lone `e` is an exponent cut short, not a slip for exa.
    match known.find(|known| stem != "e" && known.eq_ignore_ascii_case(stem)) {
        Some(meant) => format!("`{text}` is not a quantity; did you mean `{number}{meant}`?"),
        None => format!("`{text}` is not a quantity such as 8, 500m or 64Gi"),
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(QuantityVisitor)
    }
}

struct QuantityVisitor;

impl Visitor<'_> for QuantityVisitor {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 8, 500m or 64Gi")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        Ok(Quantity(u128::from(number) * 1000))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    /// Printing gives the shortest decimal that reads back the same, so 0.1 stays 0.1.
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_unit<E: de::Error>(self) -> Result<Quantity, E> {
        Ok(Quantity(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn every_form_reads_exactly_and_rounds_up() {
        for (text, units) in [
            ("8", 8),
            ("+8.", 8),
            ("1e3", 1000),
            ("1E3", 1000),
            ("1E", 10u64.pow(18)),
            ("1Ei", 1 << 60),
            ("0.1Gi", 107_374_183),
            ("1500m", 2),
            ("12e-1", 2),
            ("1e-2000000000", 1),
            ("0e2000000000", 0),
            ("9007199254740993", 9_007_199_254_740_993),
            ("1.00000000000000000000000000001", 2),
            ("99999999999999999999999999Ei", u64::MAX),
        ] {
            assert_eq!(read(text).units(), units, "{text}");
        }
        assert_eq!(["100m", ".5", "1n"].map(|text| read(text).thousandths()), [100, 500, 1]);
    }

    #[test]
    fn mistakes_are_named() {
        let error = |text: &str| text.parse::<Quantity>().unwrap_err();
        assert_eq!(error("64GB"), "`64GB` is not a quantity; did you mean `64G`?");
        assert_eq!(error("64 gib"), "`64 gib` is not a quantity; did you mean `64Gi`?");
        assert_eq!(error("-1"), "`-1` is negative");
        for text in ["", ".", "1.2.3", "eight", "1e", "1,5"] {
            assert!(error(text).contains("such as"), "{text}");
        }
    }
}
