//! The findings that wait to become Events. It is pure: the time is always an argument.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use crate::engine::{Outcome, Request, Ruling};
use crate::snapshot::Kind;
use crate::text::shortened;

/// By then a new object is stored, so that its uid can be read.
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// The wait between two writes of one Event starts at a second, and doubles up to this.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// A topic that has been quiet for this long starts a new Event.
const MERGE_WITHIN: Duration = Duration::from_mins(10);
const ATTEMPTS: u32 = 6;

/// A namespace may write this many Events in a row, and then one in each `PACE`.
const BURST: u32 = 100;
const PACE: Duration = Duration::from_secs(1);

/// How many topics are kept. A namespace has room for its first few even when the others have filled the outbox.
pub(super) const MOST_IN_NAMESPACE: usize = 500;
pub(super) const MOST_IN_ALL: usize = 4000;
pub(super) const ALWAYS_ROOM_FOR: usize = 10;
const MESSAGE_LENGTH: usize = 1500;

/// What one Event is about: what one rule did to one object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Topic {
    pub kind: Kind,
    /// Empty for a cluster-wide object.
    pub namespace: String,
    pub name: String,
    /// Empty for a create.
    pub uid: String,
    pub rule: &'static str,
    pub outcome: Outcome,
}

/// An Event that exists.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Written {
    pub name: String,
    pub count: u32,
}

/// One write: `count` findings to add to the `earlier` Event, or to put in a new one.
#[derive(Debug)]
pub(super) struct Report {
    pub topic: Topic,
    pub message: String,
    pub count: u32,
    pub first: Timestamp,
    pub last: Timestamp,
    pub earlier: Option<Written>,
}

#[derive(Default)]
pub(super) struct Outbox {
    lanes: HashMap<String, Lane>,
    topics: usize,
}

/// One namespace's topics. It has one write under way at most, so a namespace whose writes hang delays no other.
struct Lane {
    entries: HashMap<Topic, Entry>,
    is_writing: bool,
    served_at: Option<Instant>,
    /// When its writes so far would have ended at one in each [`PACE`].
    paced_until: Instant,
}

struct Entry {
    /// The findings that are in no Event yet, including those of a write that is under way.
    unsent: u32,
    message: String,
    first: Timestamp,
    last: Timestamp,
    due: Instant,
    writes: u32,
    failures: u32,
    written: Option<Written>,
}

impl Topic {
    /// `None` for a name that no object can have. Admission comes before the API server's own check of it.
    pub fn of(request: &Request<'_>, ruling: &Ruling) -> Option<Self> {
        let name = request.metadata().display_name();
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_name =
            name.len() <= 253 && name.starts_with(is_plain) && name.chars().all(|c| is_plain(c) || ".-".contains(c));
        let stored = request.old_metadata().or(request.deletes.then(|| request.metadata()));
        is_name.then(|| Self {
            kind: request.kind,
            namespace: if request.kind.is_namespaced() { request.namespace.to_string() } else { String::new() },
            name: name.into(),
            uid: stored.map(|meta| meta.uid.to_string()).unwrap_or_default(),
            rule: ruling.rule.name,
            outcome: ruling.outcome,
        })
    }
}

impl Outbox {
    /// Counts one finding, and says whether there was room for it. Of the findings in one write, the first gives the message.
    pub fn add(&mut self, topic: Topic, message: impl FnOnce() -> String, time: Timestamp, now: Instant) -> bool {
        let new_lane = || Lane { entries: HashMap::new(), is_writing: false, served_at: None, paced_until: now };
        let lane = self.lanes.entry(topic.namespace.clone()).or_insert_with(new_lane);
        if !lane.entries.contains_key(&topic) {
            if lane.entries.len() >= if self.topics < MOST_IN_ALL { MOST_IN_NAMESPACE } else { ALWAYS_ROOM_FOR } {
                return false;
            }
            self.topics += 1;
        }
        let entry = lane.entries.entry(topic).or_insert_with(|| Entry {
            unsent: 0,
            message: String::new(),
            first: time,
            last: time,
            due: now + FIRST_WAIT,
            writes: 0,
            failures: 0,
            written: None,
        });
        if entry.unsent == 0 {
            (entry.message, entry.first) = (shortened(&message(), MESSAGE_LENGTH).into_owned(), time);
        }
        (entry.unsent, entry.last) = (entry.unsent.saturating_add(1), time);
        true
    }

    pub fn has_unsent(&self) -> bool {
        self.lanes.values().flat_map(|lane| lane.entries.values()).any(|entry| entry.unsent > 0)
    }

    /// The next write, from the namespace that was served longest ago. It must end in [`Self::sent`] or [`Self::failed`].
    pub fn take(&mut self, now: Instant) -> Option<Report> {
        self.forget_quiet(now);
        let is_due = |entry: &Entry| entry.unsent > 0 && entry.due <= now;
        let may_write = |lane: &Lane| !lane.is_writing && lane.paced_until < now + PACE * BURST;
        let lanes = self.lanes.values_mut().filter(|lane| may_write(lane) && lane.entries.values().any(is_due));
        let lane = lanes.min_by_key(|lane| lane.served_at)?;
        (lane.is_writing, lane.served_at, lane.paced_until) = (true, Some(now), lane.paced_until.max(now) + PACE);
        let (topic, entry) =
            lane.entries.iter().filter(|(_, entry)| is_due(entry)).min_by_key(|(_, entry)| entry.due)?;
        let (topic, message, earlier) = (topic.clone(), entry.message.clone(), entry.written.clone());
        Some(Report { topic, message, count: entry.unsent, first: entry.first, last: entry.last, earlier })
    }

    pub fn sent(&mut self, report: &Report, written: Written, now: Instant) {
        let Some(entry) = self.finish(report, now) else { return };
        entry.written = Some(written);
        entry.settle(report.count);
    }

    /// Says whether the write will be tried again. If not, its findings are lost.
    pub fn failed(&mut self, report: &Report, now: Instant) -> bool {
        let Some(entry) = self.finish(report, now) else { return false };
        entry.failures += 1;
        let tries_again = entry.failures < ATTEMPTS;
        if !tries_again {
            entry.settle(report.count);
        }
        tries_again
    }

    /// Ends every wait.
    pub fn hurry(&mut self, now: Instant) {
        for lane in self.lanes.values_mut() {
            lane.paced_until = now;
            lane.entries.values_mut().for_each(|entry| entry.due = now);
        }
    }

    fn finish(&mut self, report: &Report, now: Instant) -> Option<&mut Entry> {
        let lane = self.lanes.get_mut(&report.topic.namespace)?;
        lane.is_writing = false;
        let entry = lane.entries.get_mut(&report.topic)?;
        entry.due = now + LONGEST_WAIT.min(Duration::from_secs(1 << entry.writes.min(10)));
        entry.writes = entry.writes.saturating_add(1);
        Some(entry)
    }

    /// Forgets the topics that have nothing to send, after [`MERGE_WITHIN`] or as soon as room is short.
    fn forget_quiet(&mut self, now: Instant) {
        let is_crowded = self.topics > MOST_IN_ALL / 2;
        self.lanes.retain(|_, lane| {
            let is_crowded = is_crowded || lane.entries.len() > MOST_IN_NAMESPACE / 2;
            lane.entries.retain(|_, entry| entry.unsent > 0 || (!is_crowded && now < entry.due + MERGE_WITHIN));
            !lane.entries.is_empty() || lane.paced_until > now
        });
        self.topics = self.lanes.values().map(|lane| lane.entries.len()).sum();
    }
}

impl Entry {
    fn settle(&mut self, findings: u32) {
        (self.unsent, self.failures) = (self.unsent - findings, 0);
        if self.unsent == 0 {
            self.message = String::new();
        }
    }
}
