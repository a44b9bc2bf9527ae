//! Versions as image tags spell them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::text::{checksum, printable};

/// The suffixes that make a pre-release, least mature first: 2.0-rc1 comes before 2.0. Any other suffix is a vendor's
/// build.
const PRE_RELEASES: [&str; 8] = ["dev", "snapshot", "nightly", "alpha", "beta", "pre", "preview", "rc"];

/// A number this long with no dot after it is a date or a commit hash.
const HASH_DIGITS: usize = 7;

/// The most bytes of a version that are kept. The longest tag with a SHA-256 digest has 200.
pub(crate) const LONGEST_VERSION: usize = 256;

/// An image tag, read as a version. A clone shares the text.
///
/// Tags of three forms are ordered, each only within its form:
///
/// - Numbered: 1.9 < v1.10.0 < 2.0.0-rc.1 < 2.0.0.
/// - Prefixed, if the prefix is the same: ubi9-1.9 < ubi9-1.10.
/// - Dated, if the prefix is the same: jammy-20240131 < jammy-20240201.
///
/// Two builds of one version, such as 7.0.18 and 7.0.18-11, differ but neither is above the other. A name or a commit
/// hash has no order. `==` and `Hash` use the text, without a leading `v`.
#[derive(Clone)]
pub(crate) struct Version {
    text: Arc<str>,
    /// Where the numbers are in `text`, such as the `7.0.18` of `v7.0.18-11`. Both are 0 if there are none to order by.
    start: u16,
    end: u16,
    /// Where a date starts in `text`. A tag such as 2024-01-31 has both a date and a number, its year.
    date: Option<u16>,
}

impl Version {
    /// Control characters are spelled out here, and text past [`LONGEST_VERSION`] is replaced by a checksum. So a
    /// version is safe to show and to store, and equals itself when read from a status.
    pub fn parse(text: &str) -> Self {
        let text = printable(text);
        let text = within_limit(&text);
        let (numbers, date) = locate(&text);
        let (start, end) = numbers.unwrap_or_default();
        // The text is within the limit, so its offsets fit.
        Self { start: start as u16, end: end as u16, date: date.map(|at| at as u16), text: Arc::from(&*text) }
    }

    /// Reads a version that has only numbers and dots, as an order's path rules require.
    pub fn parse_numeric(text: &str) -> Option<Self> {
        let numbers = without_v(text);
        (numbers.len() <= LONGEST_VERSION && core_length(numbers) == Some(numbers.len())).then(|| Self::parse(text))
    }

    /// Whether it can be compared with other tags of its form.
    pub fn is_ordered(&self) -> bool {
        self.end > 0 || self.date.is_some()
    }

    /// Whether it starts with its numbers, and so can be compared with the versions that an order names.
    pub fn is_numbered(&self) -> bool {
        self.end > 0 && self.prefix(self.start).is_empty()
    }

    /// Whether it is ordered by a date, or by numbers that follow a prefix.
    pub fn is_dated_or_prefixed(&self) -> bool {
        self.date.is_some() || (self.end > 0 && !self.is_numbered())
    }

    /// How many of a major version, a minor version and so on it states. A date states none.
    pub fn depth(&self) -> usize {
        if self.date.is_some() { 0 } else { self.parts().count() }
    }

    pub fn part(&self, index: usize) -> u64 {
        self.parts().nth(index).unwrap_or(0)
    }

    /// Which of the two came first, or `None` if they are not of one ordered form. Builds of one version are `Equal`
    /// here, though not `==`.
    pub fn precedence(&self, other: &Self) -> Option<Ordering> {
        if let Some(order) = self.compare_dates(other) {
            return Some(order);
        }
        let maturity = || match (pre_release(self.suffix()), pre_release(other.suffix())) {
            (Some(a), Some(b)) => a.cmp(&b),
            (a, b) => b.is_some().cmp(&a.is_some()),
        };
        Some(self.compare_cores(other)?.then_with(maturity))
    }

    /// Compares the numbers alone, so that 2.0-rc1 and 2.0.0 are `Equal`. `None` if either has none, or if their
    /// prefixes differ.
    pub fn compare_cores(&self, other: &Self) -> Option<Ordering> {
        if self.end == 0 || other.end == 0 || self.prefix(self.start) != other.prefix(other.start) {
            return None;
        }
        let (mut ours, mut theirs) = (self.parts(), other.parts());
        loop {
            match (ours.next(), theirs.next()) {
                (None, None) => return Some(Ordering::Equal),
                (a, b) if a.unwrap_or(0) == b.unwrap_or(0) => {}
                (a, b) => return Some(a.cmp(&b)),
            }
        }
    }

    pub fn is_above(&self, other: &Self) -> bool {
        self.precedence(other) == Some(Ordering::Greater)
    }

    /// Whether one may succeed the other though neither is above it, as with two commit hashes, or 1.0-r1 and 1.0-r2. A
    /// numbered tag's suffix with no digit, such as `-gpu`, marks a variant and not a build.
    pub fn is_other_build_than(&self, other: &Self) -> bool {
        let has_build =
            |version: &Self| !version.is_numbered() || version.suffix().contains(|c: char| c.is_ascii_digit());
        self != other && self.precedence(other).is_none_or(Ordering::is_eq) && has_build(self) && has_build(other)
    }

    /// Whether this is a numbered version in `series`: 2.6.3 is in 2.6.
    pub fn is_in(&self, series: &Self) -> bool {
        self.is_numbered() && series.parts().enumerate().all(|(i, part)| self.part(i) == part)
    }

    fn parts(&self) -> impl Iterator<Item = u64> {
        self.text[self.start.into()..self.end.into()].split('.').filter_map(|part| part.parse().ok())
    }

    /// The text before `at`, without the `v` that may lead a number.
    fn prefix(&self, at: u16) -> &str {
        let prefix = &self.text[..at.into()];
        prefix.strip_suffix(['v', 'V']).unwrap_or(prefix)
    }

    fn suffix(&self) -> &str {
        &self.text[self.end.into()..]
    }

    /// `None` unless both have a date after the same prefix. Times of day count if both have one.
    ///
    /// 2024-01-31 is also numbered, so it is not compared with 20240101. That keeps the order transitive: 2024-01-31 is
    /// below 2025.1, and 20240101 is not.
    fn compare_dates(&self, other: &Self) -> Option<Ordering> {
        let is_one_form =
            |(a, b): &(u16, u16)| self.prefix(*a) == other.prefix(*b) && (self.end > 0) == (other.end > 0);
        let (ours, theirs) = self.date.zip(other.date).filter(is_one_form)?;
        let (ours, theirs) = (read_date(&self.text[ours.into()..])?, read_date(&other.text[theirs.into()..])?);
        Some(ours.day.cmp(&theirs.day).then(ours.time.zip(theirs.time).map_or(Ordering::Equal, |(a, b)| a.cmp(&b))))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        without_v(&self.text) == without_v(&other.text)
    }
}

impl Eq for Version {}

impl Hash for Version {
    fn hash<H: Hasher>(&self, state: &mut H) {
        without_v(&self.text).hash(state);
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Version").field(&self.text).finish()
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

/// `text`, or if it is too long, its start and a checksum of the whole.
fn within_limit(text: &str) -> Cow<'_, str> {
    const KEPT: usize = 64;
    let counted = without_v(text);
    if counted.len() <= LONGEST_VERSION {
        return Cow::Borrowed(text);
    }
    let end = counted.char_indices().map(|(at, _)| at).find(|at| *at >= KEPT).unwrap_or(0);
    Cow::Owned(format!("{}...{}", &text[..text.len() - counted.len() + end], checksum(counted)))
}

/// Where a tag's numbers start and end, and where its date starts.
fn locate(text: &str) -> (Option<(usize, usize)>, Option<usize>) {
    let read_at = |word: usize| {
        let rest = without_v(&text[word..]);
        let start = text.len() - rest.len();
        let core = core_length(rest).map(|length| &rest[..length]);
        let is_dotted = core.is_some_and(|core| core.contains('.'));
        // After a prefix, a lone number is as likely a short hash or a pull request's number as a version.
        let numbers = core.filter(|_| word == 0 || is_dotted).map(|core| (start, start + core.len()));
        (numbers, (!is_dotted && read_date(rest).is_some()).then_some(start))
    };
    // A dot that follows a digit is inside a number, as in alpine3.18.4.
    let later_words = text.match_indices(['-', '_', '.']).filter_map(|(at, mark)| {
        (mark != "." || text[..at].ends_with(|c: char| c.is_ascii_alphabetic())).then_some(at + 1)
    });
    let has_prefix = without_v(text).starts_with(|c: char| c.is_ascii_alphabetic());
    let words = std::iter::once(0).chain(later_words.take_while(|_| has_prefix));
    words.map(read_at).find(|found| *found != (None, None)).unwrap_or_default()
}

/// The length of the numbers and dots that `text` starts with. `None` if it starts with none, or with a hash.
fn core_length(text: &str) -> Option<usize> {
    let (first, mut rest) = split_digits(text);
    first.parse::<u64>().ok()?;
    let mut parts = 1;
    while let Some((digits, after)) = rest.strip_prefix('.').map(split_digits) {
        // In 1.2.3.4f2a9c1 the last part is a hash that happens to start with a digit.
        let is_hash = parts >= 3 && after.starts_with(char::is_alphabetic) && pre_release(after).is_none();
        if is_hash || digits.parse::<u64>().is_err() {
            break;
        }
        (parts, rest) = (parts + 1, after);
    }
    let is_hash = first.len() >= HASH_DIGITS || (rest.starts_with(char::is_alphabetic) && pre_release(rest).is_none());
    (parts > 1 || !is_hash).then_some(text.len() - rest.len())
}

struct Date {
    /// The year, the month and the day.
    day: [u32; 3],
    /// The hour, the minute and the second.
    time: Option<[u32; 3]>,
}

/// Reads the date that `text` starts with, such as 20240131, 2024-01-31 or 2024-01-31T08-30-00Z.
fn read_date(text: &str) -> Option<Date> {
    let ends_word = |rest: &str| !rest.strip_prefix('Z').unwrap_or(rest).starts_with(char::is_alphanumeric);
    let (year, rest) = fixed_digits(text, "", 4).filter(|(year, _)| (1990..2100).contains(year))?;
    // 202401-12 is a month and a build's number, so a mark may precede the day only if one precedes the month.
    let marks = if rest.starts_with(['-', '_']) { "-_" } else { "" };
    let (month, rest) = fixed_digits(rest, marks, 2).filter(|(month, _)| (1..=12).contains(month))?;
    let (day, rest) = fixed_digits(rest, marks, 2).filter(|(day, _)| (1..=31).contains(day))?;
    let time = || {
        let (hour, rest) = fixed_digits(rest, "T-_.", 2).filter(|(hour, _)| *hour < 24)?;
        let (minute, rest) = fixed_digits(rest, "-_.:", 2).filter(|(minute, _)| *minute < 60)?;
        let second = fixed_digits(rest, "-_.:", 2).filter(|(second, rest)| *second < 60 && ends_word(rest));
        let (second, rest) = second.unwrap_or((0, rest));
        ends_word(rest).then_some([hour, minute, second])
    };
    let time = time();
    (time.is_some() || ends_word(rest)).then_some(Date { day: [year, month, day], time })
}

/// Reads exactly `count` digits, which one of the `marks` may precede.
fn fixed_digits<'t>(text: &'t str, marks: &str, count: usize) -> Option<(u32, &'t str)> {
    let (digits, rest) = text.strip_prefix(|c| marks.contains(c)).unwrap_or(text).split_at_checked(count)?;
    Some((digits.parse().ok().filter(|_| !digits.starts_with('+'))?, rest))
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
            "20241301",
            "20240101abc",
            "2024010",
            "sha-1234567",
            "pr-123",
            "stable-apache",
            "alpine3.18.4",
            "3f2a1bc-1.2",
            "sha256:12ab",
            "main-12",
            "99999999999999999999999.1",
        ] {
            assert!(!Version::parse(tag).is_ordered(), "{tag}");
        }
    }

    #[test]
    fn dated_and_prefixed_tags_are_ordered_within_their_form() {
        let forms: [&[&str]; 7] = [
            &["1.2", "2024.1.31", "20240131.1", "20240131.2"],
            &["20231231", "20240131-3f2a1bc", "202402010830", "20240201-083001", "v20240202"],
            &["RELEASE.2023-12-31T23-59-59Z", "RELEASE.2024-01-02T03-04-05Z", "RELEASE.2024-01-02T03-04-06Z.fips"],
            &["noble-20240429", "noble-2024-05-01", "noble-20240530@sha256:12ab"],
            &["ubi9-1.9-7.1", "ubi9-v1.10-rc1", "ubi9-1.10", "ubi9-2.0.1@sha256:12ab"],
            &["ubi8-1.0", "ubi8-3.0"],
            &["alpine3.18-1.2", "alpine3.18-1.3"],
        ];
        let all = || (0..).zip(forms).flat_map(|(form, tags)| (0..).zip(tags).map(move |(at, tag)| (form, at, tag)));
        for (form, i, a) in all() {
            for (other, j, b) in all() {
                assert_eq!(precedence(a, b), (form == other).then(|| i32::cmp(&i, &j)), "{a} and {b}");
            }
        }
    }

    #[test]
    fn a_date_with_dashes_is_also_numbered_by_its_year() {
        assert_eq!(precedence("2024-01-31", "2024-02-01"), Some(Ordering::Less));
        assert_eq!(precedence("2024-01-31", "2023.4"), Some(Ordering::Greater));
        assert!(Version::parse("2024-01-31").is_in(&Version::parse("2024")));
    }

    #[test]
    fn the_order_is_transitive_across_forms() {
        let tags = ["20240101", "2024-01-31", "2024-02-01", "202401-12", "2024", "2024-rc1", "2025.1", "20260101"];
        let versions = tags.map(Version::parse);
        for a in &versions {
            for b in versions.iter().filter(|b| a.is_above(b)) {
                for c in versions.iter().filter(|c| b.is_above(c)) {
                    assert!(a.is_above(c), "{a}, {b} and {c}");
                }
            }
        }
    }

    #[test]
    fn a_long_version_is_cut_and_stays_itself() {
        let long = |start: &str, end: &str| Version::parse(&format!("{start}-{}{end}", "é".repeat(100_000)));
        let version = long("2.0", "a");
        assert!(version.to_string().len() < 100 && version.is_above(&Version::parse("1.9")));
        assert_eq!(Version::parse(&version.to_string()), version);
        assert_eq!(long("v2.0", "a"), version);
        assert_ne!(long("2.0", "b"), version);

        let longest_tag = format!("{}@sha256:{}", "a".repeat(128), "0".repeat(64));
        assert_eq!(Version::parse(&longest_tag).to_string(), longest_tag);
    }

    #[test]
    fn a_version_is_a_small_map_key() {
        assert!(size_of::<Version>() <= 24);
        assert_eq!(std::collections::HashSet::from(["v1.2", "1.2", "1.2.0"].map(Version::parse)).len(), 2);
    }

    #[test]
    fn a_series_is_a_numeric_prefix() {
        let series = Version::parse_numeric("2.6").unwrap();
        assert!(Version::parse("v2.6.15-gpu").is_in(&series));
        assert!(!Version::parse("2.60").is_in(&series));
        assert!(Version::parse_numeric("2.x").is_none());
    }
}
