//! Finding the name that a typo was meant to be.

/// The least Jaro-Winkler similarity of a name and its typo. It admits `db` for `database`, and not `web` for `db`.
const ALIKE: f64 = 0.7;
/// A comparison costs the product of two lengths, so the work is bounded.
const MOST_CANDIDATES: usize = 200;
const LONGEST_NAME: usize = 128;

/// The first of `candidates` that is most like `name`, unless none is much like it.
pub(crate) fn nearest<'c>(name: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    let comparable = candidates.into_iter().filter(|other| other.len().max(name.len()) <= LONGEST_NAME);
    let name = name.to_lowercase();
    let score = |other: &str| match strsim::osa_distance(&name, other) {
        // Jaro-Winkler misses one slip in a very short name.
        1 if !name.is_empty() => strsim::jaro_winkler(&name, other).max(ALIKE),
        _ => strsim::jaro_winkler(&name, other),
    };
    let scored = comparable.take(MOST_CANDIDATES).map(|other| (score(&other.to_lowercase()), other));
    scored.filter(|(score, _)| *score >= ALIKE).min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, other)| other)
}

/// Whether two names differ by no more than a slip of the fingers, which is surer than being [`nearest`].
pub(crate) fn is_slip(name: &str, other: &str) -> bool {
    let length = name.len().max(other.len());
    length <= LONGEST_NAME
        && strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase()) <= 1 + usize::from(length > 8)
}

#[test]
fn a_typo_finds_its_name_and_a_stranger_none() {
    let find = |name| nearest(name, ["api", "db", "web", "worker"]);
    assert_eq!(["database", "bd", "apis", "API", "wroker"].map(find), ["db", "db", "api", "api", "worker"].map(Some));
    assert_eq!(["cache", "", "proxy"].map(find), [None; 3]);
}
