//! What the controller has to look at, and when.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use tokio::time::Instant;

use crate::api::order::{InstanceKey, OrderKey};
use crate::workload::WorkloadKey;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(5);

/// Most urgent first: labelling a thousand members must not delay a release.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Task {
    Plan(InstanceKey),
    Release(Box<str>, WorkloadKey),
    Announce(u64),
    Status(OrderKey),
    Label(Box<str>, WorkloadKey),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outcome {
    /// With how long the task should rest, however often it is asked for.
    Done(Duration),
    /// The object had changed, or the webhook saw a reason to wait.
    Again,
    Failed,
}

#[derive(Default)]
pub(super) struct WorkQueue {
    due: BTreeSet<Task>,
    /// Tasks that run or rest, and whether each was asked for again meanwhile.
    busy: HashMap<Task, bool>,
    timers: BTreeSet<(Instant, Task)>,
    timer_of: HashMap<Task, Instant>,
    failures: HashMap<Task, u32>,
}

impl WorkQueue {
    pub fn add(&mut self, task: Task) {
        match self.busy.get_mut(&task) {
            Some(again) => *again = true,
            None => drop(self.due.insert(task)),
        }
    }

    /// Replaces the task's timer.
    pub fn add_after(&mut self, task: &Task, delay: Option<Duration>) {
        if let Some(at) = self.timer_of.remove(task) {
            self.timers.remove(&(at, task.clone()));
        }
        if let Some(at) = delay.and_then(|delay| Instant::now().checked_add(delay)) {
            self.timer_of.insert(task.clone(), at);
            self.timers.insert((at, task.clone()));
        }
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Moves the tasks whose timers have run out among the due ones.
    pub fn wake(&mut self) {
        while self.next_timer().is_some_and(|at| at <= Instant::now())
            && let Some((_, task)) = self.timers.pop_first()
        {
            self.timer_of.remove(&task);
            if self.busy.remove(&task).unwrap_or(true) {
                self.due.insert(task);
            }
        }
    }

    pub fn take(&mut self) -> Option<Task> {
        self.due.pop_first()
    }

    /// How many tries in a row have not completed the task.
    pub fn failures(&self, task: &Task) -> u32 {
        self.failures.get(task).copied().unwrap_or(0)
    }

    pub fn started(&mut self, task: &Task) {
        self.add_after(task, None);
        self.busy.insert(task.clone(), false);
    }

    pub fn needless(&mut self, task: &Task) {
        self.failures.remove(task);
    }

    pub fn finished(&mut self, task: Task, outcome: Outcome) {
        if let Outcome::Done(rest) = outcome {
            self.failures.remove(&task);
            return self.add_after(&task, Some(rest));
        }
        let failures = self.failures.entry(task.clone()).or_default();
        let delay = LONGEST_RETRY.min(FIRST_RETRY * 2_u32.pow((*failures).min(10)));
        *failures += 1;
        self.add_after(&task, Some(delay));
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

    fn status() -> Task {
        Task::Status(OrderKey::new("zoo", "otter"))
    }

    async fn due_after(queue: &mut WorkQueue, milliseconds: u64) -> Option<Task> {
        tokio::time::advance(Duration::from_millis(milliseconds)).await;
        queue.wake();
        queue.take()
    }

    #[tokio::test(start_paused = true)]
    async fn a_task_asked_for_while_it_runs_rests_and_then_runs_once() {
        let mut queue = WorkQueue::default();
        queue.started(&status());
        queue.add(status());
        queue.add(status());
        queue.finished(status(), Outcome::Done(Duration::from_secs(1)));
        assert_eq!(due_after(&mut queue, 999).await, None);
        assert_eq!(due_after(&mut queue, 1).await, Some(status()));
        assert_eq!(due_after(&mut queue, 10_000).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn failures_back_off_however_busy_the_cluster_is() {
        let mut queue = WorkQueue::default();
        for delay in [100, 200, 400] {
            queue.started(&status());
            queue.finished(status(), Outcome::Failed);
            queue.add(status());
            assert_eq!(due_after(&mut queue, delay - 1).await, None);
            assert_eq!(due_after(&mut queue, 1).await, Some(status()));
        }
    }
}
