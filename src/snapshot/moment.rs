//! A time that takes 8 bytes, also in an `Option`. A `Timestamp` takes 24 there, and each workload and pod has several.

use std::num::NonZeroU64;

use k8s_openapi::jiff::Timestamp;

/// Nanoseconds since 1970, which reach to the year 2554. A time outside that range becomes its nearer end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(NonZeroU64);

impl Moment {
    pub fn of(time: Timestamp) -> Self {
        Self(NonZeroU64::MIN.saturating_add(time.as_nanosecond().max(0).try_into().unwrap_or(u64::MAX)))
    }

    pub fn time(self) -> Timestamp {
        Timestamp::UNIX_EPOCH + std::time::Duration::from_nanos(self.0.get() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_kept_exactly_or_becomes_the_nearest_that_fits() {
        let kept = |time| Moment::of(time).time().to_string();
        for text in ["1970-01-01T00:00:00Z", "2026-03-04T05:06:07.000000008Z"] {
            assert_eq!(kept(text.parse().unwrap()), text);
        }
        assert_eq!(kept(Timestamp::MIN), "1970-01-01T00:00:00Z");
        assert_eq!(kept(Timestamp::MAX), "2554-07-21T23:34:33.709551614Z");
    }
}
