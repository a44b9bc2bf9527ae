//! Shares the controller's writes fairly, so that no namespace can slow them for another.
//!
//! A write of a workload passes through its namespace's other webhooks, and one of those may hang. So each task waits
//! in a [`Lane`], and a lane has only a few writes under way. A write that is slow stops counting against the limit
//! for all lanes together, so that many stuck lanes cannot use that up either.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use ecow::EcoString;

const WRITES_AT_ONCE: usize = 8;
const WRITES_IN_A_LANE: usize = 4;
const SLOW_AFTER: Duration = Duration::from_secs(1);

/// Tasks that are likely to be slow together. Statuses and Events have a lane of their own in each namespace, so that
/// an order can still report that its releases hang.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Lane {
    pub namespace: EcoString,
    pub writes_workloads: bool,
}

/// How urgent a task is. The lowest goes first.
pub(super) type Rank = u8;

struct Queue<T> {
    /// By rank and then by arrival, so that a task which keeps failing does not keep the others back.
    waiting: BTreeMap<(Rank, u64), T>,
    writing: usize,
    last_turn: u64,
}

impl<T> Queue<T> {
    /// Its place among the lanes, or `None` if it has nothing to do or no room.
    fn priority(&self) -> Option<(usize, Rank, u64)> {
        let ((rank, _), _) = self.waiting.first_key_value()?;
        (self.writing < WRITES_IN_A_LANE).then_some((self.writing, *rank, self.last_turn))
    }
}

pub(super) struct Lanes<T> {
    queues: HashMap<Lane, Queue<T>>,
    ready: BTreeSet<((usize, Rank, u64), Lane)>,
    waiting: BTreeSet<T>,
    /// The lane of each task whose write is under way.
    writing: BTreeMap<T, Lane>,
    /// The writes that are not slow yet, each with the moment at which it will be.
    quick: Vec<(Instant, T)>,
    ticks: u64,
}

impl<T> Default for Lanes<T> {
    fn default() -> Self {
        let (queues, ready, waiting, writing, quick, ticks) = Default::default();
        Self { queues, ready, waiting, writing, quick, ticks }
    }
}

impl<T: Clone + Ord> Lanes<T> {
    pub fn add(&mut self, task: T, lane: Lane, rank: Rank) {
        if self.waiting.insert(task.clone()) {
            self.change(lane, |queue, tick| drop(queue.waiting.insert((rank, tick), task)));
        }
    }

    /// The next task of the lane that has the fewest writes under way, if there is room for another write.
    pub fn take(&mut self, now: Instant) -> Option<(T, Lane)> {
        self.quick.retain(|(slow_at, _)| *slow_at > now);
        let (_, lane) = self.ready.first().filter(|_| self.quick.len() < WRITES_AT_ONCE)?.clone();
        let (_, task) = self.change(lane.clone(), |queue, tick| {
            queue.last_turn = tick;
            queue.waiting.pop_first()
        })?;
        self.waiting.remove(&task);
        Some((task, lane))
    }

    pub fn started(&mut self, task: &T, lane: Lane, now: Instant) {
        self.writing.insert(task.clone(), lane.clone());
        self.quick.push((now + SLOW_AFTER, task.clone()));
        self.change(lane, |queue, _| queue.writing += 1);
    }

    pub fn finished(&mut self, task: &T) {
        self.quick.retain(|(_, other)| other != task);
        if let Some(lane) = self.writing.remove(task) {
            self.change(lane, |queue, _| queue.writing -= 1);
        }
    }

    /// When a task that waits for room gets some, even if no write finishes.
    pub fn next_room(&self) -> Option<Instant> {
        self.quick.first().filter(|_| !self.ready.is_empty()).map(|(slow_at, _)| *slow_at)
    }

    /// Changes one lane's queue, and keeps its place in `ready` in step.
    fn change<R>(&mut self, lane: Lane, change: impl FnOnce(&mut Queue<T>, u64) -> R) -> R {
        self.ticks += 1;
        let new = Queue { waiting: BTreeMap::new(), writing: 0, last_turn: self.ticks };
        let mut queue = self.queues.remove(&lane).unwrap_or(new);
        if let Some(priority) = queue.priority() {
            self.ready.remove(&(priority, lane.clone()));
        }
        let result = change(&mut queue, self.ticks);
        self.ready.extend(queue.priority().map(|priority| (priority, lane.clone())));
        if queue.writing > 0 || !queue.waiting.is_empty() {
            self.queues.insert(lane, queue);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Task = (&'static str, usize);

    fn add(lanes: &mut Lanes<Task>, namespace: &'static str, count: usize) {
        for index in 0..count {
            lanes.add((namespace, index), Lane { namespace: namespace.into(), writes_workloads: true }, 0);
        }
    }

    fn start_all(lanes: &mut Lanes<Task>, now: Instant) -> Vec<Task> {
        let start = || lanes.take(now).map(|(task, lane)| (lanes.started(&task, lane, now), task).1);
        std::iter::from_fn(start).collect()
    }

    #[test]
    fn namespaces_whose_writes_hang_delay_another_by_a_second_at_most() {
        let (mut lanes, now) = (Lanes::default(), Instant::now());
        ["a", "b", "c"].into_iter().for_each(|namespace| add(&mut lanes, namespace, 100));
        assert_eq!(start_all(&mut lanes, now).len(), WRITES_AT_ONCE);
        add(&mut lanes, "z", 1);
        assert_eq!((start_all(&mut lanes, now), lanes.next_room()), (Vec::new(), Some(now + SLOW_AFTER)));
        assert_eq!(start_all(&mut lanes, now + SLOW_AFTER)[0], ("z", 0));
        assert_eq!(lanes.next_room(), None);
    }

    #[test]
    fn a_task_that_is_tried_again_goes_to_the_back_of_its_lane() {
        let (mut lanes, now) = (Lanes::default(), Instant::now());
        add(&mut lanes, "a", 6);
        start_all(&mut lanes, now).iter().for_each(|task| lanes.finished(task));
        add(&mut lanes, "a", 6);
        assert_eq!(start_all(&mut lanes, now), [("a", 4), ("a", 5), ("a", 0), ("a", 1)]);
    }
}
