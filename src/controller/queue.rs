//! What a controller has to look at, and when. The time is an argument, so this needs no runtime.
//!
//! kube's own scheduler is not used because it has no priorities, and labelling a thousand members must not delay a
//! release.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(5);

/// How a task's write ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    /// It succeeded. The task now rests for this long, however often it is asked for.
    Done(Duration),
    /// The object had changed, or the webhook saw a reason to wait. The task is retried after a backoff, or sooner if
    /// it is asked for again.
    Again,
    /// The write failed. The task is retried only after the whole backoff.
    Failed,
}

/// A set of tasks, of which the one that sorts first is the most urgent. A task is never due while its write runs, or
/// while it *rests*: the pause after a write, during which requests for it are only noted.
pub(super) struct WorkQueue<T> {
    due: BTreeSet<T>,
    /// The tasks that run or rest, and whether each was asked for again meanwhile.
    busy: BTreeMap<T, bool>,
    timers: BTreeSet<(Instant, T)>,
    timer_of: BTreeMap<T, Instant>,
    failures: BTreeMap<T, u32>,
}

impl<T> Default for WorkQueue<T> {
    fn default() -> Self {
        let (due, busy, timers, timer_of, failures) = Default::default();
        Self { due, busy, timers, timer_of, failures }
    }
}

impl<T: Clone + Ord> WorkQueue<T> {
    pub fn add(&mut self, task: T) {
        match self.busy.get_mut(&task) {
            Some(again) => *again = true,
            None => drop(self.due.insert(task)),
        }
    }

    /// Replaces the task's timer, or with `None` cancels it.
    pub fn set_timer(&mut self, task: &T, at: Option<Instant>) {
        if let Some(at) = self.timer_of.remove(task) {
            self.timers.remove(&(at, task.clone()));
        }
        if let Some(at) = at {
            self.timer_of.insert(task.clone(), at);
            self.timers.insert((at, task.clone()));
        }
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Makes the tasks due whose timers have run out. A task that only rested, and was not asked for, is forgotten.
    pub fn wake(&mut self, now: Instant) {
        while self.next_timer().is_some_and(|at| at <= now)
            && let Some((_, task)) = self.timers.pop_first()
        {
            self.timer_of.remove(&task);
            if self.busy.remove(&task).unwrap_or(true) {
                self.due.insert(task);
            }
        }
    }

    /// Takes the most urgent task, if it is `wanted`.
    pub fn take_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        wanted(self.due.first()?).then(|| self.due.pop_first())?
    }

    /// How many tries in a row have not completed the task.
    pub fn failures(&self, task: &T) -> u32 {
        self.failures.get(task).copied().unwrap_or(0)
    }

    pub fn started(&mut self, task: &T) {
        self.set_timer(task, None);
        self.busy.insert(task.clone(), false);
    }

    /// Notes that the task turned out to need no write.
    pub fn needless(&mut self, task: &T) {
        self.failures.remove(task);
    }

    pub fn finished(&mut self, task: T, outcome: Outcome, now: Instant) {
        if let Outcome::Done(rest) = outcome {
            self.failures.remove(&task);
            return self.set_timer(&task, Some(now + rest));
        }
        let failures = self.failures.entry(task.clone()).or_default();
        let delay = LONGEST_RETRY.min(FIRST_RETRY * 2_u32.pow((*failures).min(10)));
        *failures += 1;
        self.set_timer(&task, Some(now + delay));
        // After a conflict, news from the cache is a reason to try at once. After a failure it is not.
        if outcome == Outcome::Failed {
            self.busy.insert(task, true);
        } else if self.busy.remove(&task) == Some(true) {
            self.due.insert(task);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TASK: &str = "status";

    fn due_after(queue: &mut WorkQueue<&'static str>, now: &mut Instant, milliseconds: u64) -> Option<&'static str> {
        *now += Duration::from_millis(milliseconds);
        queue.wake(*now);
        queue.take_if(|_| true)
    }

    #[test]
    fn a_task_asked_for_while_it_runs_rests_and_then_runs_once() {
        let (mut queue, mut now) = (WorkQueue::default(), Instant::now());
        queue.started(&TASK);
        queue.add(TASK);
        queue.add(TASK);
        queue.finished(TASK, Outcome::Done(Duration::from_secs(1)), now);
        assert_eq!(due_after(&mut queue, &mut now, 999), None);
        assert_eq!(due_after(&mut queue, &mut now, 1), Some(TASK));
        assert_eq!(due_after(&mut queue, &mut now, 10_000), None);
    }

    #[test]
    fn failures_back_off_however_busy_the_cluster_is() {
        let (mut queue, mut now) = (WorkQueue::default(), Instant::now());
        for delay in [100, 200, 400] {
            queue.started(&TASK);
            queue.finished(TASK, Outcome::Failed, now);
            queue.add(TASK);
            assert_eq!(due_after(&mut queue, &mut now, delay - 1), None);
            assert_eq!(due_after(&mut queue, &mut now, 1), Some(TASK));
        }
    }
}
