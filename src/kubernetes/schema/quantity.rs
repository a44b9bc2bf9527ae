//! Quantities as the API server writes them back: `0.5` as `500m`, `1024Mi` as `1Gi`.

use crate::kubernetes::quantity::Quantity;

pub(super) fn canonical(text: &str) -> Option<String> {
    let thousandths = Quantity::parse(text)?.billionths().div_ceil(1_000_000);
    let is_binary = text.ends_with('i') && thousandths.is_multiple_of(1000) && thousandths >= 1024 * 1000;
    let has_exponent = text.contains(['e', 'E']) && text.ends_with(|last: char| last.is_ascii_digit());
    let (mut number, base, suffixes): (_, _, &[&str]) = match (is_binary, has_exponent) {
        _ if thousandths == 0 => return Some("0".into()),
        (true, _) => (thousandths / 1000, 1024, &["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]),
        (_, true) => (thousandths, 1000, &["e-3", "", "e3", "e6", "e9", "e12", "e15", "e18"]),
        _ => (thousandths, 1000, &["m", "", "k", "M", "G", "T", "P", "E"]),
    };
    let mut scale = 0;
    while number.is_multiple_of(base) && scale + 1 < suffixes.len() {
        (number, scale) = (number / base, scale + 1);
    }
    Some(format!("{number}{}", suffixes[scale]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantity_keeps_its_base_and_takes_the_largest_suffix() {
        for (sent, stored) in [
            ("0.5", "500m"),
            ("1000m", "1"),
            ("0.0001", "1m"),
            ("0Mi", "0"),
            ("1024Mi", "1Gi"),
            ("1.5Gi", "1536Mi"),
            ("1073741824", "1073741824"),
            ("2000M", "2G"),
            ("12e6", "12e6"),
        ] {
            assert_eq!(canonical(sent).as_deref(), Some(stored), "{sent}");
        }
        assert_eq!(canonical("1GB"), None);
    }
}
