//! A certificate in files that someone else renews.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Error;
use super::served::Served;

const POLL: Duration = Duration::from_secs(1);

/// Polls the two files and compares their content, since the kubelet renews a mounted Secret by swapping a symlink
/// further up the path.
pub(super) struct Files {
    cert: PathBuf,
    key: PathBuf,
    served: Arc<Served>,
    loaded: Option<[Vec<u8>; 2]>,
}

impl Files {
    pub fn load(cert: &Path, key: &Path, served: Arc<Served>) -> Result<Self, Error> {
        let mut files = Self { cert: cert.to_owned(), key: key.to_owned(), served, loaded: None };
        files.reload()?;
        Ok(files)
    }

    pub async fn maintain(mut self) {
        let mut reported = None;
        loop {
            tokio::time::sleep(POLL).await;
            let error = self.reload().err();
            let message = error.as_ref().map(Error::to_string);
            match error {
                Some(error) if message != reported => self.served.report(&error),
                // A lasting fault is logged once but counted every time, because the alert looks for a rising count.
                Some(_) => self.served.count_failure(),
                None => {}
            }
            reported = message;
        }
    }

    fn reload(&mut self) -> Result<(), Error> {
        let content = [read(&self.cert)?, read(&self.key)?];
        if self.loaded.as_ref() != Some(&content) {
            let [chain, key] = &content;
            self.served
                .replace(chain, key)
                .map_err(|problem| Error::unusable(format!("{:?} with {:?}", self.cert, self.key), problem))?;
            self.loaded = Some(content);
        }
        Ok(())
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })
}
