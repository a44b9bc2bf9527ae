//! What one run of a probe leaves for the next.
//!
//! Notes only ever make a probe more patient, so one that cannot be written or read is no error.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};

use super::container::Container;
use super::verdict::Standby;

/// The one place that every container can write to, even with a read-only root file system.
const DIRECTORY: &str = "/dev/shm";

const STANDBY: &str = ".rollguard-standby";
const OUTAGE: &str = ".rollguard-outage";

pub(super) struct Notes {
    directory: PathBuf,
    /// The container's start time, which is part of each file's name. The directory outlives a container, and a
    /// restarted one must not inherit its notes.
    container: u64,
}

impl Notes {
    pub(super) fn of(container: &Container) -> Self {
        Self::in_directory(Path::new(DIRECTORY), container.started)
    }

    fn in_directory(directory: &Path, container: u64) -> Self {
        let directory = directory.to_owned();
        Self { directory, container }
    }

    pub(super) fn standby(&self) -> Option<Standby> {
        self.read(STANDBY)
    }

    pub(super) fn set_standby(&self, standby: Option<Standby>) {
        self.write(STANDBY, standby);
    }

    /// The container's age when the lock last could not be read.
    pub(super) fn last_outage(&self) -> Option<Duration> {
        self.read(OUTAGE)
    }

    pub(super) fn set_last_outage(&self, age: Duration) {
        self.write(OUTAGE, Some(age));
    }

    /// Containers share the directory, with their pod or with the host, so each has its own files.
    fn path(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}-{}", self.container))
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path(name)).ok()?).ok()
    }

    fn write(&self, name: &str, note: Option<impl Serialize>) {
        let path = self.path(name);
        // Creating afresh never follows a link that someone left in a shared directory.
        let _ = fs::remove_file(&path);
        if let Some(note) = note.and_then(|note| serde_json::to_vec(&note).ok()) {
            let _ = fs::File::create_new(path).and_then(|mut file| file.write_all(&note));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_last_as_long_as_their_container() {
        let directory = tempfile::tempdir().unwrap();
        let notes = |container| Notes::in_directory(directory.path(), container);
        let age = Duration::from_secs(7);
        notes(1).set_standby(Some(Standby::Waiting));
        notes(1).set_standby(Some(Standby::HandoverSince(age)));
        notes(1).set_last_outage(age);

        assert_eq!(notes(1).standby(), Some(Standby::HandoverSince(age)));
        assert_eq!((notes(2).standby(), notes(2).last_outage()), (None, None));
        notes(1).set_standby(None);
        assert_eq!((notes(1).standby(), notes(1).last_outage()), (None, Some(age)));
    }

    #[test]
    fn a_missing_directory_only_loses_the_note() {
        let directory = tempfile::tempdir().unwrap();
        let notes = Notes::in_directory(&directory.path().join("missing"), 1);
        notes.set_standby(Some(Standby::Waiting));
        assert_eq!(notes.standby(), None);
    }
}
