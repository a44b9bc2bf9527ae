//! The locks that leader election uses, and who holds one.

use std::{fmt, str::FromStr};

use k8s_openapi::{
    api::coordination::v1::Lease,
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
    jiff::{SignedDuration, Timestamp, civil::DateTime, tz::Offset},
};
use serde::Deserialize;
use serde_json::Value;

/// Where client-go keeps its election record on a ConfigMap.
const RECORD_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

/// A lock in the pod's own namespace, written `lease/NAME` or `configmap/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lock {
    pub(crate) kind: LockKind,
    pub(crate) name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum LockKind {
    Lease,
    ConfigMap,
}

/// Why a text names no lock. The message omits the text, since the caller knows where it came from and how to quote it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BadLock {
    #[error("expected lease/NAME or configmap/NAME")]
    Form,
    #[error("expected lease/NAME or configmap/NAME, where NAME is a lowercase DNS subdomain")]
    Name,
}

impl FromStr for Lock {
    type Err = BadLock;

    fn from_str(text: &str) -> Result<Self, BadLock> {
        let (kind, name) = match text.split_once('/') {
            Some(("lease", name)) => (LockKind::Lease, name),
            Some(("configmap", name)) => (LockKind::ConfigMap, name),
            _ => return Err(BadLock::Form),
        };
        if !is_dns_subdomain(name) {
            return Err(BadLock::Name);
        }
        let name = name.to_owned();
        Ok(Self { kind, name })
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            LockKind::Lease => write!(f, "lease/{}", self.name),
            LockKind::ConfigMap => write!(f, "configmap/{}", self.name),
        }
    }
}

fn is_dns_subdomain(name: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 253
        && name.split('.').all(|part| {
            part.starts_with(is_edge) && part.ends_with(is_edge) && part.chars().all(|c| is_edge(c) || c == '-')
        })
}

/// An election record that does not say who holds the lock. That is not evidence that nobody does.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the annotation {RECORD_ANNOTATION} is not an election record")]
pub(crate) struct UnreadableRecord;

/// Whoever a lock names, whether or not its term has run out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Holder {
    pub(crate) identity: String,
    /// None for a lock that is held for life, or whose term cannot be read.
    pub(crate) term: Option<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Term {
    /// When the holder last renewed the lock, by the clock of its own node.
    pub(crate) renewed: Timestamp,
    pub(crate) duration: SignedDuration,
}

impl Term {
    fn new(renewed: Option<Timestamp>, seconds: Option<i32>) -> Option<Self> {
        let seconds = seconds.filter(|seconds| *seconds > 0)?;
        Some(Self { renewed: renewed?, duration: SignedDuration::from_secs(seconds.into()) })
    }
}

impl Holder {
    /// `None` for an empty identity, which is what a leader leaves behind when it steps down.
    fn new(identity: &str, term: Option<Term>) -> Option<Self> {
        let identity = identity.to_owned();
        (!identity.is_empty()).then_some(Self { identity, term })
    }

    pub(crate) fn of_lease(lease: &Lease) -> Option<Self> {
        let spec = lease.spec.as_ref()?;
        let renewed = spec.renew_time.as_ref().map(|time| time.0);
        let term = Term::new(renewed, spec.lease_duration_seconds);
        Self::new(spec.holder_identity.as_deref()?, term)
    }

    /// Reads the election record if there is one, else the pod that owns the ConfigMap.
    pub(crate) fn of_config_map(metadata: &ObjectMeta, now: Timestamp) -> Result<Option<Self>, UnreadableRecord> {
        /// Clients differ in how they write the term, and a term that cannot be read must not hide the holder.
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct ElectionRecord {
            holder_identity: Option<String>,
            lease_duration_seconds: Value,
            renew_time: Value,
        }

        let record = metadata.annotations.as_ref().and_then(|all| all.get(RECORD_ANNOTATION));
        if let Some(record) = record.filter(|record| !record.is_empty()) {
            let record: ElectionRecord = serde_json::from_str(record).map_err(|_| UnreadableRecord)?;
            let term = Term::new(renewal(&record.renew_time, now), seconds(&record.lease_duration_seconds));
            return Ok(Self::new(&record.holder_identity.unwrap_or_default(), term));
        }
        let mut owners = metadata.owner_references.iter().flatten();
        let pod = owners.find(|owner| owner.api_version == "v1" && owner.kind == "Pod");
        Ok(pod.and_then(|pod| Self::new(&pod.name, None)))
    }

    /// Whether the identity is `pod`, alone or before a suffix such as `_` and a UUID.
    pub(crate) fn is(&self, pod: &str) -> bool {
        let suffix = self.identity.strip_prefix(pod);
        !pod.is_empty() && suffix.is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    }

    /// Whether the identity is a bare UUID, which could belong to any pod.
    pub(crate) fn is_anonymous(&self) -> bool {
        let groups = self.identity.split('-');
        groups.clone().map(str::len).eq([8, 4, 4, 4, 12]) && groups.flat_map(str::chars).all(|c| c.is_ascii_hexdigit())
    }

    pub(crate) fn is_expired(&self, now: Timestamp) -> bool {
        self.term.is_some_and(|term| now.duration_since(term.renewed) > term.duration)
    }
}

/// Reads a duration as a number, or as the string that Python's client writes, such as `"17"` or `"17.5"`.
fn seconds(duration: &Value) -> Option<i32> {
    let seconds: f64 = duration.as_f64().or_else(|| duration.as_str()?.parse().ok())?;
    Some(seconds.ceil() as i32)
}

/// Reads an RFC 3339 time, or the local time without a zone that Python's client writes: `2026-01-01 09:30:00.123456`.
///
/// The writer's zone is unknown, so it is taken to be the one that puts the renewal nearest to `now`. A holder that
/// renews therefore never looks expired.
fn renewal(time: &Value, now: Timestamp) -> Option<Timestamp> {
    let text = time.as_str()?;
    if let Ok(exact) = text.parse() {
        return Some(exact);
    }
    let local: DateTime = text.parse().ok()?;
    // Zones lie a whole number of quarter hours from UTC, between -12:00 and +14:00.
    let zones = (-12 * 4..=14 * 4).filter_map(|quarters| Offset::from_seconds(quarters * 15 * 60).ok());
    zones.filter_map(|zone| zone.to_timestamp(local).ok()).min_by_key(|renewed| now.duration_since(*renewed).abs())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lease(spec: Value) -> Option<Holder> {
        Holder::of_lease(&serde_json::from_value(json!({"spec": spec})).unwrap())
    }

    fn config_map(metadata: Value) -> Option<Holder> {
        Holder::of_config_map(&serde_json::from_value(metadata).unwrap(), at("00:01:00")).unwrap()
    }

    fn record(text: &str, now: Timestamp) -> Result<Option<Holder>, UnreadableRecord> {
        let annotations = Some([(RECORD_ANNOTATION.into(), text.into())].into());
        Holder::of_config_map(&ObjectMeta { annotations, ..ObjectMeta::default() }, now)
    }

    fn at(time: &str) -> Timestamp {
        format!("2026-01-01T{time}Z").parse().unwrap()
    }

    #[test]
    fn a_lock_prints_as_it_was_written() {
        for text in ["lease/a", "lease/80807133.a.example", "configmap/op-lock"] {
            assert_eq!(text.parse::<Lock>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "lock", "secret/a", "Lease/a", " lease/a", "/a"] {
            assert_eq!(text.parse::<Lock>(), Err(BadLock::Form), "{text}");
        }
        let long = "a".repeat(254);
        for name in ["", "A", "a/b", "-a", "a-", "a..b", "a_b", "a\n", "é", &long] {
            let parsed = format!("lease/{name}").parse::<Lock>();
            assert_eq!(parsed, Err(BadLock::Name), "{name}");
        }
    }

    #[test]
    fn an_identity_names_a_pod_up_to_a_separator() {
        let holder = |identity| Holder::new(identity, None).unwrap();
        for identity in ["db-1", "db-1_5f0c", "db-1-external-controller", "db-1.db"] {
            assert!(holder(identity).is("db-1"), "{identity}");
        }
        for identity in ["db-10", "db-10_5f0c", "db", "my-db-1"] {
            assert!(!holder(identity).is("db-1"), "{identity}");
        }
        assert!(!holder("_5f0c").is(""));

        let uuid = "0b0e9b0c-5f0c-4a61-9d0a-3c1f7d1e2a44";
        assert!(holder(uuid).is_anonymous());
        assert!(!holder(&format!("db-1_{uuid}")).is_anonymous());
    }

    #[test]
    fn a_lease_expires_one_duration_after_its_renewal() {
        let renewed = "2026-01-01T00:00:00.000000Z";
        let spec = json!({"holderIdentity": "a", "renewTime": renewed, "leaseDurationSeconds": 15});
        let holder = lease(spec).unwrap();
        assert!(!holder.is_expired(at("00:00:15")));
        assert!(holder.is_expired(at("00:00:16")));

        let for_life = lease(json!({"holderIdentity": "a", "renewTime": renewed})).unwrap();
        assert!(!for_life.is_expired(at("23:00:00")));
    }

    #[test]
    fn a_released_lease_has_no_holder() {
        assert_eq!(lease(json!({})), None);
        assert_eq!(lease(json!({"holderIdentity": ""})), None);
    }

    #[test]
    fn a_config_map_is_held_by_its_record_or_else_by_the_pod_that_owns_it() {
        let owner = |kind| json!({"apiVersion": "v1", "kind": kind, "name": kind, "uid": "1"});
        assert_eq!(config_map(json!({"ownerReferences": [owner("Service")]})), None);

        let mut metadata = json!({"ownerReferences": [owner("Service"), owner("Pod")]});
        assert_eq!(config_map(metadata.clone()), Holder::new("Pod", None));

        let mut with_record = |record: &str| {
            metadata["annotations"] = json!({RECORD_ANNOTATION: record});
            config_map(metadata.clone())
        };
        let record = r#"{"holderIdentity":"b_1","leaseDurationSeconds":15,"renewTime":"2026-01-01T00:00:00Z"}"#;
        let term = Term::new(Some(at("00:00:00")), Some(15));
        assert_eq!(with_record(record), Holder::new("b_1", term));
        assert_eq!(with_record(r#"{"holderIdentity":"","renewTime":null}"#), None);
        assert_eq!(with_record(""), Holder::new("Pod", None));
    }

    #[test]
    fn a_record_from_python_is_held_until_it_expires_in_any_time_zone() {
        let written = |duration: &str, time: &str| json!({"holderIdentity": "a", "leaseDurationSeconds": duration, "acquireTime": time, "renewTime": time});
        // Each is noon in UTC. Python leaves out a fraction of zero.
        for time in ["2026-01-01 12:00:00", "2026-01-01 04:00:00.000001", "2026-01-01 17:45:00", "2026-01-02 02:00:00"]
        {
            for (now, is_expired) in [("11:59:58", false), ("12:00:17", false), ("12:00:18", true)] {
                for duration in ["17", "16.5"] {
                    let holder = record(&written(duration, time).to_string(), at(now)).unwrap().unwrap();
                    assert_eq!((&*holder.identity, holder.is_expired(at(now))), ("a", is_expired), "{time} at {now}");
                }
            }
        }
        let old = record(&written("17", "2025-12-30 12:00:00").to_string(), at("12:00:00"));
        assert!(old.unwrap().unwrap().is_expired(at("12:00:00")));
    }

    #[test]
    fn what_cannot_be_read_is_not_free() {
        for term in [json!("PT15S"), json!(null), json!({"seconds": 15})] {
            let text = json!({"holderIdentity": "a", "leaseDurationSeconds": term, "renewTime": term}).to_string();
            assert_eq!(record(&text, at("00:00:00")), Ok(Holder::new("a", None)), "{text}");
        }
        for text in ["not JSON", r#"{"holderIdentity":"a""#, r#"{"holderIdentity":7}"#] {
            assert_eq!(record(text, at("00:00:00")), Err(UnreadableRecord), "{text}");
        }
        assert_eq!(record(r#"{"holderIdentity":null}"#, at("00:00:00")), Ok(None));
    }
}
