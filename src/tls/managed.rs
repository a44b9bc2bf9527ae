//! Certificates that rollguard issues itself, in one Secret. Every replica runs the same loop: each
//! write is a compare-and-swap, and whoever loses adopts the winner's.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{BoxStream, select_all};
use k8s_openapi::api::core::v1::{Secret, Service};
use kube::api::{ObjectMeta, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use time::OffsetDateTime;
use tokio::time::{Instant, sleep, timeout};

use super::Error;
use super::args::Args;
use super::registration::Registration;
use super::rotation::{Keyring, Rotation, Step};
use super::secret::{self, Stored};
use super::served::Served;

const ROUND_TIMEOUT: Duration = Duration::from_secs(15);
/// The least time between rounds, in case something else keeps undoing our writes.
const PAUSE: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(2);
/// An installer may start the pod before its Service or its permissions exist.
const STARTUP_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Managed {
    secrets: Api<Secret>,
    secret: String,
    services: Api<Service>,
    service: String,
    registrations: [Registration; 2],
    rotation: Rotation,
    served: Arc<Served>,
    /// What is being served, and what a deleted Secret is rebuilt from.
    keyring: Option<Keyring>,
    /// Since when both webhook configurations have carried `keyring`'s bundle. A restart forgets this, which only makes
    /// the two CAs overlap for longer.
    trusted_since: Option<Instant>,
}

impl Managed {
    pub async fn load(client: Client, secret: &str, args: &Args, served: Arc<Served>) -> Result<Self, Error> {
        let mut managed = Self {
            secrets: Api::default_namespaced(client.clone()),
            secret: secret.to_owned(),
            services: Api::default_namespaced(client.clone()),
            service: args.service.clone(),
            registrations: Registration::both(&client, &args.registration),
            rotation: Rotation {
                name: format!("{}.{}.svc", args.service, client.default_namespace()),
                schedule: args.schedule()?,
            },
            served,
            keyring: None,
            trusted_since: None,
        };
        let deadline = Instant::now() + STARTUP_PATIENCE;
        loop {
            match managed.round().await {
                Ok(()) => return Ok(managed),
                Err(error) if error.is_lost_race() && Instant::now() < deadline => {
                    sleep(PAUSE).await;
                }
                Err(error @ (Error::Cluster { .. } | Error::Timeout)) if Instant::now() < deadline => {
                    tracing::warn!(%error, "no certificate yet; trying again");
                    sleep(RETRY).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    pub async fn maintain(mut self) {
        let schedule = self.rotation.schedule;
        let idle = (schedule.overlap / 4_i32).min(schedule.leaf / 10_i32);
        let idle = idle.min(time::Duration::MINUTE).unsigned_abs();
        let registrations = self.registrations.iter();
        let mut watches = select_all(registrations.map(|each| changes(&each.api, &each.name)));
        watches.push(changes(&self.secrets, &self.secret));
        let mut wakeups = watches.ready_chunks(64);
        loop {
            let wait = match self.round().await {
                Ok(()) => idle,
                Err(error) if error.is_lost_race() => Duration::ZERO,
                Err(error) => {
                    self.trusted_since = None;
                    self.served.report(&error);
                    sleep(RETRY).await;
                    Duration::ZERO
                }
            };
            sleep(PAUSE).await;
            let _ = timeout(wait, wakeups.next()).await;
        }
    }

    async fn round(&mut self) -> Result<(), Error> {
        let round = timeout(ROUND_TIMEOUT, self.reconcile()).await;
        round.map_err(|_| Error::Timeout)?
    }

    async fn reconcile(&mut self) -> Result<(), Error> {
        // The webhook configurations are read before the Secret, and patched only if unchanged since. That way a bundle
        // is never replaced by one from an older Secret.
        let [mutating, validating] = &self.registrations;
        let seen = [mutating.read().await, validating.read().await];
        let keyring = self.advance().await?;
        let bundle = keyring.bundle();
        self.adopt(keyring)?;
        for (registration, seen) in self.registrations.iter().zip(seen) {
            if let Some(seen) = seen?
                && registration.publish(&seen, &bundle).await?
            {
                self.trusted_since = None;
            }
        }
        self.trusted_since.get_or_insert_with(Instant::now);
        Ok(())
    }

    /// Takes the steps that are due, and returns what the Secret then holds.
    async fn advance(&self) -> Result<Keyring, Error> {
        let now = OffsetDateTime::now_utc();
        let found = self.secrets.get_opt(&self.secret).await;
        let found = found.map_err(|cause| self.failed("read", cause))?;
        let data = found.as_ref().and_then(|found| found.data.as_ref());
        let stored = match data.map_or(Stored::Nothing, secret::read) {
            Stored::Keyring(stored) => Some(*stored),
            Stored::Nothing => {
                if let Some(problem) = data.and_then(secret::unsupported) {
                    tracing::warn!(secret = self.secret, %problem, "replacing the stored certificates");
                }
                None
            }
            Stored::Foreign => {
                let problem = "its format is unknown, so this version of rollguard did not write it; delete it or name another Secret";
                return Err(Error::unusable(self.origin(), problem));
            }
        };
        let mut keyring = match (&stored, &self.keyring) {
            (Some(stored), _) => stored.clone(),
            // Whoever deletes the Secret wants new keys. Rotating from the keyring in memory gives them new ones
            // without failing a call.
            (None, Some(lost)) => self.rotation.take(Step::PublishNextCa, lost.clone(), now)?,
            (None, None) => self.rotation.fresh(now)?,
        };
        let mut steps = Vec::new();
        // After a long absence both a new CA and a new leaf can be due.
        while steps.len() < 3
            && let Some(step) = self.rotation.next_step(&keyring, now, self.trusted_for(&keyring))
        {
            keyring = self.rotation.take(step, keyring, now)?;
            steps.push(step);
        }
        if stored.as_ref() != Some(&keyring) {
            self.store(found, &keyring).await?;
            let (secret, rebuilt) = (&self.secret, stored.is_none());
            tracing::info!(secret, rebuilt, ?steps, "certificates stored");
        }
        Ok(keyring)
    }

    fn trusted_for(&self, keyring: &Keyring) -> time::Duration {
        self.trusted_since
            .filter(|_| self.keyring.as_ref().is_some_and(|own| own.same_cas(keyring)))
            .and_then(|since| since.elapsed().try_into().ok())
            .unwrap_or_default()
    }

    async fn store(&self, found: Option<Secret>, keyring: &Keyring) -> Result<(), Error> {
        let exists = found.is_some();
        let mut object = match found {
            Some(found) => found,
            None => self.blank_secret().await?,
        };
        secret::write(keyring, object.data.get_or_insert_default());
        let params = PostParams::default();
        let written = if exists {
            self.secrets.replace(&self.secret, &params, &object).await
        } else {
            self.secrets.create(&params, &object).await
        };
        written.map_err(|cause| self.failed("write", cause))?;
        Ok(())
    }

    /// The Service owns the Secret, so that an uninstall leaves no key behind.
    async fn blank_secret(&self) -> Result<Secret, Error> {
        let service = self.services.get(&self.service).await;
        let service = service.map_err(|cause| Error::cluster(format!("read Service/{}", self.service), cause))?;
        let metadata = ObjectMeta {
            name: Some(self.secret.clone()),
            owner_references: service.owner_ref(&()).map(|owner| vec![owner]),
            ..ObjectMeta::default()
        };
        Ok(Secret { metadata, ..Secret::default() })
    }

    fn adopt(&mut self, keyring: Keyring) -> Result<(), Error> {
        let (own, leaf) = (self.keyring.as_ref(), &keyring.leaf);
        if own.is_none_or(|own| own.leaf != *leaf) {
            self.served
                .replace(leaf.cert.as_bytes(), leaf.key.as_bytes())
                .map_err(|problem| Error::unusable(self.origin(), problem))?;
        }
        if own.is_none_or(|own| !own.same_cas(&keyring)) {
            self.trusted_since = None;
        }
        self.keyring = Some(keyring);
        Ok(())
    }

    fn origin(&self) -> String {
        format!("Secret/{}", self.secret)
    }

    fn failed(&self, verb: &str, cause: kube::Error) -> Error {
        Error::cluster(format!("{verb} {}", self.origin()), cause)
    }
}

/// Yields whenever the named object may have changed. A round reads afresh, and reports any error itself.
fn changes<K>(api: &Api<K>, name: &str) -> BoxStream<'static, ()>
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let events = watcher(api.clone(), config).default_backoff();
    events.map(drop).boxed()
}
