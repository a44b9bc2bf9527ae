//! Durations, as every flag and every field of an order takes them.

use std::time::Duration;

use k8s_openapi::jiff::SignedDuration;

/// Reads a duration that is not negative, such as `90s` or `1h30m`. Stored orders may also say `5 minutes` or `PT5M`.
pub(crate) fn parse_duration(text: &str) -> Option<Duration> {
    let parse = |text: &str| Duration::try_from(text.parse::<SignedDuration>().ok()?).ok();
    match text {
        "" => None,
        "0" => Some(Duration::ZERO),
        // Go adds up terms in any order and with any fractions, as in `1.5h.5m`. Earlier rollguard releases took that
        // in flags too, so what jiff refuses is read term by term.
        _ => parse(text).or_else(|| {
            let mut terms = text.as_bytes().chunk_by(|a, b| b.is_ascii_alphabetic() || !a.is_ascii_alphabetic());
            terms.try_fold(Duration::ZERO, |sum, term| {
                let term = str::from_utf8(term).ok().filter(|term| term.contains(|c: char| c.is_ascii_digit()))?;
                sum.checked_add(parse(&format!("0{term}"))?)
            })
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_released_spelling_is_read() {
        for (text, seconds) in [
            ("0", 0),
            ("90s", 90),
            ("1h30m", 5400),
            ("1.5h", 5400),
            ("30m1h", 5400),
            (".5h1h", 5400),
            ("0.5h60m", 5400),
            ("1h 30m", 5400),
            ("90 minutes", 5400),
            ("PT1H30M", 5400),
            ("876000h", 876_000 * 3600),
        ] {
            assert_eq!(parse_duration(text), Some(Duration::from_secs(seconds)), "{text}");
        }
        for text in
            ["", "soon", "30", "-1s", "-1.5h30m", "1d", "1e400h", "99999999999999999999999h", "s", ".", "+", "1h-1m"]
        {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }
}
