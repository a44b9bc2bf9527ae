//! The one snapshot that the cache writes and the other adapters read.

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

    /// For the controller alone: a second caller would take work from it.
    pub fn take_dirty(&self) -> Dirty {
        self.write().take_dirty()
    }

    fn write(&self) -> RwLockWriteGuard<'_, Cluster> {
        self.cluster.write().unwrap_or_else(PoisonError::into_inner)
    }
}
