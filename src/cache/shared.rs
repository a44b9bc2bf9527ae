//! The one snapshot that the cache writes, and that the webhook and the controller read.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use tokio::sync::watch;

use crate::snapshot::{Cluster, Dirty};

#[derive(Clone, Default)]
pub(crate) struct SharedCluster {
    cluster: Arc<RwLock<Cluster>>,
    changed: watch::Sender<()>,
}

impl SharedCluster {
    /// Never hold the guard across an await.
    pub fn read(&self) -> RwLockReadGuard<'_, Cluster> {
        self.cluster.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn update(&self, change: impl FnOnce(&mut Cluster)) {
        change(&mut self.write());
        self.changed.send_replace(());
    }

    /// Wakes after each update.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Takes the record of what has changed since the last call. Only the controller of orders may call this, because
    /// it would never learn of the changes that a second caller took.
    pub fn take_dirty(&self) -> Dirty {
        self.write().take_dirty()
    }

    fn write(&self) -> RwLockWriteGuard<'_, Cluster> {
        self.cluster.write().unwrap_or_else(PoisonError::into_inner)
    }
}
