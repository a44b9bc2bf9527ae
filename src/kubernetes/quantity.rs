//! Kubernetes quantities, compared exactly: `1Gi` is `1073741824`, and no float is involved.

use serde_json::Value;

/// A quantity in billionths, rounded up, which is the precision that Kubernetes keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Quantity(u128);

impl Quantity {
    /// `None` for what is malformed, negative or absurdly large.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('+').unwrap_or(text);
        let (number, suffix) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let (power_of_two, power_of_ten) = scale(suffix)?;
        let scaled = digits.checked_mul(1 << power_of_two)?;
        let exponent = power_of_ten.checked_add(9)?.checked_sub(i32::try_from(fraction.len()).ok()?)?;
        let shift = 10_u128.checked_pow(exponent.unsigned_abs())?;
        if exponent < 0 { Some(Self(scaled.div_ceil(shift))) } else { scaled.checked_mul(shift).map(Self) }
    }

    /// Reads a JSON string or number.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text),
            number => Self::parse(&number.to_string()),
        }
    }

    pub fn billionths(self) -> u128 {
        self.0
    }
}

fn scale(suffix: &str) -> Option<(u32, i32)> {
    const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    let binary = BINARY.into_iter().zip((0..).step_by(10)).map(|(name, power)| (name, (power, 0)));
    let decimal = DECIMAL.into_iter().zip((-9..).step_by(3)).map(|(name, power)| (name, (0, power)));
    match binary.chain(decimal).find(|(name, _)| *name == suffix) {
        Some((_, scale)) => Some(scale),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quantity(text: &str) -> Quantity {
        Quantity::parse(text).unwrap()
    }

    #[test]
    fn spellings_of_one_size_are_equal() {
        for (a, b) in [
            ("1Gi", "1073741824"),
            ("1.5Gi", "1536Mi"),
            ("1G", "1e9"),
            ("500m", ".5"),
            ("1E", "1E18"),
            ("+1k", "1000."),
        ] {
            assert_eq!(quantity(a), quantity(b), "{a} and {b}");
        }
    }

    #[test]
    fn one_byte_in_exabytes_counts() {
        assert!(quantity("1152921504606846977") > quantity("1Ei"));
        assert!(quantity("1G") < quantity("1Gi"));
    }

    #[test]
    fn malformed_text_is_no_quantity() {
        for text in ["", "Gi", "1GB", "1.2.3", "-1", "1 Gi", "1e", "1e2147483647", "1e-2147483648", "."] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
