//! Durations, as every flag and every field of an order takes them.

use std::time::Duration;

use k8s_openapi::jiff::SignedDuration;

/// Reads a duration that is not negative, such as `90s` or `1h30m`. Stored orders may also say `5 minutes` or `PT5M`.
pub(crate) fn parse_duration(text: &str) -> Option<Duration> {
    if text == "0" { Some(Duration::ZERO) } else { text.parse::<SignedDuration>().ok()?.try_into().ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_that_an_order_may_have_stored_is_read() {
        for text in ["5400s", "1h30m", "1.5h", "1h 30m", "90 minutes", "PT1H30M"] {
            assert_eq!(parse_duration(text), Some(Duration::from_mins(90)), "{text}");
        }
        assert_eq!(parse_duration("0"), Some(Duration::ZERO));
        for text in ["", "soon", "30", "-1s", "1d", "30m1h", "99999999999999999999999h"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }
}
