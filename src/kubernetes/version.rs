//! Versions as image tags spell them.

use std::cmp::Ordering;
use std::fmt;

use crate::text::printable;

/// The suffixes that make a pre-release, least mature first: 2.0-rc1 comes before 2.0. Any other suffix is a vendor's
/// build.
const PRE_RELEASES: [&str; 8] = ["dev", "snapshot", "nightly", "alpha", "beta", "pre", "preview", "rc"];

/// A number this long with no dot after it is a date or a commit hash.
const HASH_DIGITS: usize = 7;

/// An image tag, read as a version.
///
/// Numbered tags are ordered: 1.9 < v1.10.0 < 2.0.0-rc.1 < 2.0.0. Two builds of one version, such as 7.0.18 and
/// 7.0.18-11, differ but neither is above the other. A name, a commit hash or a date such as 20240101 has no order.
/// `==` compares the text, without a leading `v`.
#[derive(Clone, Debug)]
pub(crate) struct Version {
    text: Box<str>,
    /// The leading numbers, such as `[7, 0, 18]`. Empty when the tag has no order.
    core: Vec<u64>,
    /// The suffix's index in [`PRE_RELEASES`], and the numbers that follow it.
    pre_release: Option<(usize, Vec<u64>)>,
}

impl Version {
    /// Control characters are spelled out here, so a version is safe to show and equals itself when read from a status.
    pub fn parse(text: &str) -> Self {
        let text = printable(text);
        let (core, suffix) = split_core(without_v(&text)).unwrap_or_default();
        Self { core, pre_release: pre_release(suffix), text: text.into() }
    }

    /// Reads a version that has only numbers and dots, as an order's path rules require.
    pub fn parse_numeric(text: &str) -> Option<Self> {
        split_core(without_v(text)).filter(|(_, suffix)| suffix.is_empty()).map(|_| Self::parse(text))
    }

    pub fn is_ordered(&self) -> bool {
        !self.core.is_empty()
    }

    pub fn part(&self, index: usize) -> u64 {
        self.core.get(index).copied().unwrap_or(0)
    }

    /// Which of the two came first, or `None` if either has no order. Builds of one version are `Equal` here, though
    /// not `==`.
    pub fn precedence(&self, other: &Self) -> Option<Ordering> {
        let maturity = match (&self.pre_release, &other.pre_release) {
            (Some(a), Some(b)) => a.cmp(b),
            (a, b) => b.is_some().cmp(&a.is_some()),
        };
        Some(self.compare_cores(other)?.then(maturity))
    }

    /// Compares the leading numbers alone, so that 2.0-rc1 and 2.0.0 are `Equal`. `None` if either has no order.
    pub fn compare_cores(&self, other: &Self) -> Option<Ordering> {
        let parts = 0..self.core.len().max(other.core.len());
        (self.is_ordered() && other.is_ordered())
            .then(|| parts.clone().map(|i| self.part(i)).cmp(parts.map(|i| other.part(i))))
    }

    pub fn is_above(&self, other: &Self) -> bool {
        self.precedence(other) == Some(Ordering::Greater)
    }

    /// Whether one may succeed the other though neither is above it, as with two commit hashes, or 1.0-r1 and 1.0-r2. A
    /// suffix with no digit, such as `-gpu`, marks a variant and not a build.
    pub fn is_other_build_than(&self, other: &Self) -> bool {
        let has_build = |version: &Self| {
            split_core(without_v(&version.text)).is_none_or(|(_, suffix)| suffix.contains(|c: char| c.is_ascii_digit()))
        };
        self != other && self.precedence(other).is_none_or(Ordering::is_eq) && has_build(self) && has_build(other)
    }

    /// Whether this is in the series `prefix`: 2.6.3 is in 2.6.
    pub fn is_in(&self, prefix: &Self) -> bool {
        self.is_ordered() && prefix.core.iter().enumerate().all(|(i, part)| self.part(i) == *part)
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        without_v(&self.text) == without_v(&other.text)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn without_v(text: &str) -> &str {
    text.strip_prefix(['v', 'V']).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit())).unwrap_or(text)
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
}

/// Splits a tag into its leading numbers and the rest. `None` if the tag has no order.
fn split_core(text: &str) -> Option<(Vec<u64>, &str)> {
    let (first, mut rest) = split_digits(text);
    let mut core = vec![first.parse().ok()?];
    while let Some((digits, after)) = rest.strip_prefix('.').map(split_digits) {
        // In 1.2.3.4f2a9c1 the last part is a hash that happens to start with a digit.
        let is_hash = core.len() >= 3 && after.starts_with(char::is_alphabetic) && pre_release(after).is_none();
        match digits.parse() {
            Ok(part) if !is_hash => core.push(part),
            _ => break,
        }
        rest = after;
    }
    let is_hash = first.len() >= HASH_DIGITS || (rest.starts_with(char::is_alphabetic) && pre_release(rest).is_none());
    (core.len() > 1 || !is_hash).then_some((core, rest))
}

fn pre_release(suffix: &str) -> Option<(usize, Vec<u64>)> {
    let suffix = suffix.trim_start_matches(['-', '.', '_']);
    let (word, mut rest) = suffix.split_at(suffix.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(suffix.len()));
    let rank = PRE_RELEASES.iter().position(|known| known.eq_ignore_ascii_case(word))?;
    let mut numbers = Vec::new();
    loop {
        let (digits, after) = split_digits(rest.strip_prefix(['.', '-']).unwrap_or(rest));
        match digits.parse() {
            Ok(number) if !after.starts_with(char::is_alphabetic) => numbers.push(number),
            _ => return Some((rank, numbers)),
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn precedence(a: &str, b: &str) -> Option<Ordering> {
        Version::parse(a).precedence(&Version::parse(b))
    }

    #[test]
    fn orders_versions_and_their_candidates() {
        let ascending = [
            "1",
            "1.9",
            "v1.10.0",
            "2.0.0-SNAPSHOT",
            "2.0.0-alpha.1",
            "2.0.0-beta",
            "2.0.0rc2",
            "2.0.0-rc.10",
            "2.0.0",
            "2.0.0.1",
            "5.0.15-debian-11-r4",
            "7.0.18-11",
            "16-alpine",
            "18beta1",
            "2024.10.1",
        ];
        for (i, a) in ascending.iter().enumerate() {
            for (j, b) in ascending.iter().enumerate() {
                assert_eq!(precedence(a, b), Some(i.cmp(&j)), "{a} and {b}");
            }
        }
    }

    #[test]
    fn builds_of_one_version_have_equal_precedence_but_differ() {
        for (a, b) in [
            ("1.0.0_561_2d21d97", "1.0.0_562_9f3c1aa"),
            ("7.0.18-11", "7.0.18"),
            ("1.2", "1.2.0"),
            ("1.2.3.4f2a9c1", "1.2.3.9e0b7d2"),
            ("3.1.0-rclone", "3.1.0"),
            ("1.0-dev-4f2a9c1", "1.0-dev-9e0b7d2"),
        ] {
            assert_eq!(precedence(a, b), Some(Ordering::Equal), "{a} and {b}");
            assert_ne!(Version::parse(a), Version::parse(b));
        }
        assert_eq!(Version::parse("v1.2.0"), Version::parse("1.2.0"));
    }

    #[test]
    fn hashes_and_names_have_no_order() {
        for tag in [
            "latest",
            "",
            "v",
            "3f2a1bc",
            "1234567",
            "20240101-abc",
            "sha256:12ab",
            "main-12",
            "99999999999999999999999.1",
        ] {
            assert!(!Version::parse(tag).is_ordered(), "{tag}");
        }
    }

    #[test]
    fn a_series_is_a_numeric_prefix() {
        let series = Version::parse_numeric("2.6").unwrap();
        assert!(Version::parse("v2.6.15-gpu").is_in(&series));
        assert!(!Version::parse("2.60").is_in(&series));
        assert!(Version::parse_numeric("2.x").is_none());
    }
}
