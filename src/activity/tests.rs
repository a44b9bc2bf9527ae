use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::TICK;
use super::outbox::{ALWAYS_ROOM_FOR, MOST_IN_ALL, MOST_IN_NAMESPACE, Outbox, Report, Topic, Written};
use crate::engine::Outcome;
use crate::snapshot::Kind;

struct Run {
    outbox: Outbox,
    now: Instant,
    sent: Vec<Report>,
}

impl Run {
    fn new() -> Self {
        Self { outbox: Outbox::default(), now: Instant::now(), sent: Vec::new() }
    }

    fn add(&mut self, namespace: &str, name: impl ToString) -> bool {
        let (namespace, name, uid) = (namespace.into(), name.to_string(), "1".into());
        let topic = Topic { kind: Kind::Service, namespace, name, uid, rule: "selector", outcome: Outcome::Repaired };
        self.outbox.add(topic, || "kept".into(), Timestamp::UNIX_EPOCH, self.now)
    }

    /// Lets time pass, and calls `each_tick` in each tick. A write in the namespace `hangs` never returns.
    fn pass(&mut self, seconds: u32, mut each_tick: impl FnMut(&mut Self)) {
        for _ in 0..seconds * 10 {
            each_tick(self);
            self.now += TICK;
            if let Some(report) = self.outbox.take(self.now).filter(|report| report.topic.namespace != "hangs") {
                let count = report.count + report.earlier.as_ref().map_or(0, |earlier| earlier.count);
                self.outbox.sent(&report, Written { name: "event".into(), count }, self.now);
                self.sent.push(report);
            }
        }
    }
}

#[test]
fn a_flood_of_one_finding_is_one_event_with_the_whole_count() {
    let mut run = Run::new();
    run.pass(600, |run| (0..10).for_each(|_| assert!(run.add("shop", "web"))));
    run.pass(61, |_| {});

    assert_eq!(run.sent.iter().map(|report| report.count).sum::<u32>(), 60_000);
    assert_eq!(run.sent.iter().filter(|report| report.earlier.is_none()).count(), 1);
    assert_eq!(run.sent.len(), 16);
    assert!(!run.outbox.has_unsent());
}

#[test]
fn a_flood_of_objects_is_paced_and_delays_no_other_namespace() {
    let (mut run, mut names) = (Run::new(), 0..);
    let mut flood =
        |run: &mut Run| names.by_ref().take(5).for_each(|name| _ = (run.add("loud", name), run.add("hangs", name)));
    run.pass(60, &mut flood);
    assert!((155..=160).contains(&run.sent.len()), "{}", run.sent.len());

    assert!(run.add("quiet", "web"));
    run.pass(1, &mut flood);
    assert!(run.sent.iter().any(|report| report.topic.namespace == "quiet"));
}

#[test]
fn what_is_kept_is_bounded_and_a_new_namespace_still_has_room() {
    let mut run = Run::new();
    let mut fill = |namespace: usize| (0..1000).filter(|name| run.add(&namespace.to_string(), name)).count();
    let full = MOST_IN_ALL / MOST_IN_NAMESPACE;
    assert_eq!(Vec::from_iter((0..full).map(&mut fill)), vec![MOST_IN_NAMESPACE; full]);
    assert_eq!(fill(full), ALWAYS_ROOM_FOR);

    run.outbox.hurry(run.now);
    run.pass(5, |_| {});
    assert!(run.add("0", "one-more"));
}

#[test]
fn a_failed_write_is_tried_again_and_given_up_in_the_end() {
    let mut run = Run::new();
    run.add("shop", "web");
    let mut retries = Vec::new();
    while run.outbox.has_unsent() {
        run.now += Duration::from_secs(60);
        let report = run.outbox.take(run.now).unwrap();
        assert_eq!((report.count, &*report.message), (1, "kept"));
        retries.push(run.outbox.failed(&report, run.now));
    }
    assert_eq!(retries, [true, true, true, true, true, false]);
}
