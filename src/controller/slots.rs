//! Bounds a controller's requests in flight, since each takes a connection.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Semaphore;

const IN_ALL: usize = 8;
/// A namespace whose requests hang, as behind a broken webhook, must leave slots for the others.
const PER_NAMESPACE: usize = 2;

pub(super) struct Pool {
    all: Arc<Semaphore>,
    namespaces: BTreeMap<String, Arc<Semaphore>>,
}

impl Default for Pool {
    fn default() -> Self {
        Self { all: Arc::new(Semaphore::new(IN_ALL)), namespaces: BTreeMap::new() }
    }
}

impl Pool {
    pub(super) fn of(&mut self, namespace: &str) -> Slots {
        let own = self.namespaces.entry(namespace.into()).or_insert_with(|| Arc::new(Semaphore::new(PER_NAMESPACE)));
        Slots { own: own.clone(), all: self.all.clone() }
    }

    pub(super) fn forget_unused(&mut self) {
        self.namespaces.retain(|_, own| Arc::strong_count(own) > 1);
    }
}

/// One namespace's share of the [`Pool`].
pub(super) struct Slots {
    own: Arc<Semaphore>,
    all: Arc<Semaphore>,
}

impl Slots {
    /// Waits for a slot, which is free again when the result is dropped.
    pub(super) async fn take(&self) -> impl Sized {
        (self.own.acquire().await, self.all.acquire().await)
    }
}
