//! Reading request bodies within limits on size, time and memory.
//!
//! A large body is given memory as its bytes arrive, not for the length that it declares, so a sender that stalls holds
//! little. Half-read bodies could then use up the budget and wait for each other for ever, so one at a time may
//! overdraw the budget and finish.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;
use tokio::sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// Go escapes `<` to six bytes, so two objects of legal size can come to 28 MB.
const LARGEST: usize = 32 << 20;
/// Up to this size a body never waits for memory.
const SMALL: usize = 64 << 10;
const GROWTH: usize = 4;
/// The bytes that large bodies share.
const IN_FLIGHT: usize = 4 << 20;
/// How much of a failed body is kept. It is enough to hold the uid, which the answer needs.
const START: usize = 1024;
const DEADLINE: Duration = Duration::from_secs(25);
/// How long a body may fall silent while it holds memory that others may be waiting for.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Budget {
    shared: Semaphore,
    overdraft: Mutex<()>,
}

/// A body, and its share of the budget, which is given back when this is dropped.
#[derive(Default)]
pub(super) struct Received<'b> {
    pub bytes: Vec<u8>,
    shares: Vec<SemaphorePermit<'b>>,
    overdraft: Option<MutexGuard<'b, ()>>,
}

pub(super) struct Failure {
    /// What did arrive, which may hold the uid.
    pub start: Vec<u8>,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("the review is larger than {} MiB", LARGEST >> 20)]
    TooLarge,
    #[error("the body did not arrive in time")]
    Stalled,
    #[error("too many large reviews are waiting")]
    Crowded,
    #[error("the body broke off")]
    Broken,
}

impl Received<'_> {
    fn is_large(&self) -> bool {
        !self.shares.is_empty() || self.overdraft.is_some()
    }
}

impl Budget {
    pub fn new() -> Self {
        Self { shared: Semaphore::new(IN_FLIGHT), overdraft: Mutex::default() }
    }

    pub async fn read(&self, mut body: Body) -> Result<Received<'_>, Failure> {
        let mut received = Received::default();
        let Err(problem) = self.fill(&mut received, &mut body).await else { return Ok(received) };
        let start = received.bytes[..received.bytes.len().min(START)].to_vec();
        drop(received);
        if matches!(problem, Problem::TooLarge | Problem::Crowded) {
            // Drain the body for a while, or a sender that is still writing would see a reset in place of the answer.
            let deadline = Instant::now() + PATIENCE;
            while Instant::now() < deadline
                && let Ok(Some(_)) = next_chunk(&mut body, deadline).await
            {}
        }
        Err(Failure { start, problem })
    }

    async fn fill<'b>(&'b self, received: &mut Received<'b>, body: &mut Body) -> Result<(), Problem> {
        let deadline = Instant::now() + DEADLINE;
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let most = declared.unwrap_or(LARGEST);
        received.bytes.reserve_exact(most.min(SMALL));
        loop {
            let next_by = if received.is_large() { deadline.min(Instant::now() + PATIENCE) } else { deadline };
            let Some(chunk) = next_chunk(body, next_by).await? else { return Ok(()) };
            let length = received.bytes.len() + chunk.len();
            if length > LARGEST || (most > LARGEST && length > START) {
                received.bytes.extend(chunk.iter().take(START.saturating_sub(received.bytes.len())));
                return Err(Problem::TooLarge);
            }
            if length > received.bytes.capacity() {
                let wanted = (received.bytes.capacity() * GROWTH).min(most).max(length);
                timeout_at(deadline, self.grow(received, wanted, most)).await.map_err(|_| Problem::Crowded)?;
            }
            received.bytes.extend_from_slice(&chunk);
        }
    }

    async fn grow<'b>(&'b self, received: &mut Received<'b>, mut capacity: usize, most: usize) {
        let more = u32::try_from(capacity - received.bytes.capacity()).unwrap_or(u32::MAX);
        tokio::select! {
            biased;
            Ok(share) = self.shared.acquire_many(more) => received.shares.push(share),
            overdraft = self.overdraft.lock() => (received.overdraft, capacity) = (Some(overdraft), capacity.max(most)),
        }
        received.bytes.reserve_exact(capacity - received.bytes.len());
    }
}

async fn next_chunk(body: &mut Body, deadline: Instant) -> Result<Option<Bytes>, Problem> {
    let frame = timeout_at(deadline, body.frame()).await.map_err(|_| Problem::Stalled)?;
    Ok(frame.transpose().map_err(|_| Problem::Broken)?.map(|frame| frame.into_data().unwrap_or_default()))
}
