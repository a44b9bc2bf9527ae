//! Decides when to replace which certificate. This is pure: the caller passes in the time and the stored keyring.
//!
//! A CA is replaced in three steps, so that the API server trusts whatever any replica serves: publish the next CA,
//! switch to a leaf that it signed, then drop the previous CA.

use time::{Duration, OffsetDateTime};

use super::issue::{self, Pair};

/// The lifetimes of a leaf and of a CA, and how long both CAs are trusted before, and again after, a switch.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub leaf: Duration,
    pub ca: Duration,
    pub overlap: Duration,
}

/// The certificates and keys that all replicas share through the Secret.
#[derive(Clone, PartialEq)]
pub(super) struct Keyring {
    pub leaf: Pair,
    /// The CA that signed `leaf`.
    pub ca: Pair,
    /// Trusted already, but has signed nothing yet.
    pub next_ca: Option<Pair>,
    /// Still trusted, since a replica may still serve a leaf that it signed.
    pub previous_ca: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    /// Issues a new CA and leaf at once, because every CA has expired and there is none to overlap with.
    StartOver,
    RenewLeaf,
    PublishNextCa,
    SwitchCa,
    DropPreviousCa,
}

/// Issues the certificates for one DNS name.
pub(super) struct Rotation {
    pub name: String,
    pub schedule: Schedule,
}

impl Rotation {
    /// The step that is due, if any. `trusted_for` is how long the webhook configurations have been seen to carry this
    /// keyring's bundle.
    pub fn next_step(&self, keyring: &Keyring, now: OffsetDateTime, trusted_for: Duration) -> Option<Step> {
        let settled = trusted_for >= self.schedule.overlap;
        let expired = |pair: &Pair| pair.expires <= now;
        let next_ca = keyring.next_ca.as_ref().filter(|next| !expired(next));
        if next_ca.is_some() && (settled || expired(&keyring.ca)) {
            Some(Step::SwitchCa)
        } else if expired(&keyring.ca) {
            Some(Step::StartOver)
        } else if keyring.previous_ca.is_some() && settled {
            Some(Step::DropPreviousCa)
        } else if next_ca.is_none() && keyring.ca.is_due(now) {
            Some(Step::PublishNextCa)
        } else if !keyring.leaf.names.contains(&self.name)
            || (keyring.leaf.is_due(now) && keyring.leaf.expires < keyring.ca.expires)
        {
            Some(Step::RenewLeaf)
        } else {
            None
        }
    }

    pub fn fresh(&self, now: OffsetDateTime) -> Result<Keyring, rcgen::Error> {
        let ca = issue::ca(now, self.schedule.ca)?;
        Ok(Keyring {
            leaf: issue::leaf(&ca, &self.name, now, self.schedule.leaf)?,
            ca,
            next_ca: None,
            previous_ca: None,
        })
    }

    pub fn take(&self, step: Step, mut keyring: Keyring, now: OffsetDateTime) -> Result<Keyring, rcgen::Error> {
        match step {
            Step::StartOver => return self.fresh(now),
            Step::PublishNextCa => keyring.next_ca = Some(issue::ca(now, self.schedule.ca)?),
            Step::DropPreviousCa => keyring.previous_ca = None,
            Step::SwitchCa => {
                if let Some(next) = keyring.next_ca.take() {
                    keyring.previous_ca = Some(std::mem::replace(&mut keyring.ca, next).cert);
                }
                return self.take(Step::RenewLeaf, keyring, now);
            }
            Step::RenewLeaf => {
                keyring.leaf = issue::leaf(&keyring.ca, &self.name, now, self.schedule.leaf)?;
            }
        }
        Ok(keyring)
    }
}

impl Keyring {
    /// Whether the two differ at most in their leaf.
    pub fn same_cas(&self, other: &Self) -> bool {
        (&self.previous_ca, &self.ca, &self.next_ca) == (&other.previous_ca, &other.ca, &other.next_ca)
    }

    /// Every CA that the API server must trust now, as PEM.
    pub fn bundle(&self) -> String {
        let previous = self.previous_ca.as_deref().unwrap_or_default();
        let next = self.next_ca.as_ref().map_or("", |next| &next.cert);
        [previous, &self.ca.cert, next].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tls::tests::is_trusted;

    const NAME: &str = "rollguard.guard.svc";
    const START: OffsetDateTime = OffsetDateTime::UNIX_EPOCH.saturating_add(Duration::days(20_000));

    fn rotation(name: &str) -> Rotation {
        let schedule = Schedule { leaf: Duration::days(9), ca: Duration::days(60), overlap: Duration::days(2) };
        let name = name.to_owned();
        Rotation { name, schedule }
    }

    fn day(number: i64) -> OffsetDateTime {
        START + Duration::days(number)
    }

    #[test]
    fn each_step_comes_on_its_day_and_a_lagging_party_is_always_trusted() {
        let rotation = rotation(NAME);
        let mut keyring = rotation.fresh(START).unwrap();
        let (mut changed, mut steps) = (0, Vec::new());
        for today in 0..50 {
            let trusted_for = Duration::days(today - changed);
            let Some(step) = rotation.next_step(&keyring, day(today), trusted_for) else {
                continue;
            };
            let after = rotation.take(step, keyring.clone(), day(today)).unwrap();
            // Either a replica or the API server may be the one that has not seen the step yet.
            for (serves, trusts) in [(&keyring, &after), (&after, &keyring), (&after, &after)] {
                let trusted = is_trusted(&serves.leaf.cert, &trusts.bundle(), NAME, day(today));
                assert!(trusted, "{step:?} on day {today}");
            }
            (keyring, changed) = (after, today);
            steps.push((today, step));
        }
        let renewals = [6, 12, 18, 24, 30, 36].map(|today| (today, Step::RenewLeaf));
        let rest = [(40, Step::PublishNextCa), (42, Step::SwitchCa), (44, Step::DropPreviousCa), (48, Step::RenewLeaf)];
        assert_eq!(steps, [&renewals[..], &rest[..]].concat());
        assert_eq!(keyring.bundle(), keyring.ca.cert);
    }

    #[test]
    fn an_unpublished_ca_is_not_used_until_the_old_one_expires() {
        let rotation = rotation(NAME);
        let mut keyring = rotation.fresh(START).unwrap();
        for step in [Step::PublishNextCa, Step::RenewLeaf] {
            keyring = rotation.take(step, keyring, day(55)).unwrap();
        }
        assert_eq!(keyring.leaf.expires, day(60), "a leaf ends with its CA");
        let step = |today| rotation.next_step(&keyring, day(today), Duration::ZERO);
        assert_eq!(step(59), None);
        assert_eq!(step(60), Some(Step::SwitchCa));
        assert_eq!(step(115), Some(Step::StartOver));
    }

    #[test]
    fn a_renamed_service_gets_a_new_leaf() {
        let keyring = rotation("old.guard.svc").fresh(START).unwrap();
        let step = rotation(NAME).next_step(&keyring, START, Duration::ZERO);
        assert_eq!(step, Some(Step::RenewLeaf));
    }

    #[test]
    fn replicas_with_other_lifetimes_do_not_fight() {
        let keyring = rotation(NAME).fresh(START).unwrap();
        for days in [1, 1000] {
            let mut other = rotation(NAME);
            other.schedule.leaf = Duration::days(days);
            other.schedule.ca = Duration::days(days);
            assert_eq!(other.next_step(&keyring, START, Duration::WEEK), None);
        }
    }
}
