//! Reading request bodies within limits on size, time and memory.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// Go escapes `<` to six bytes, so two objects of legal size can come to 28 MB.
const LARGEST: usize = 32 << 20;
/// Up to this size a body never waits, and a larger one reads this much before it joins the queue,
/// so a sender that stalls early keeps nobody waiting.
const SMALL: usize = 128 << 10;
/// The bytes of large bodies in memory at once. One that is larger still is read alone.
const IN_FLIGHT: usize = 16 << 20;
const DEADLINE: Duration = Duration::from_secs(25);
/// How long a body may fall silent while others wait for its share of the budget.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Budget(Semaphore);

pub(super) struct Received<'b> {
    pub bytes: Vec<u8>,
    share: Option<SemaphorePermit<'b>>,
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
    #[error("the body broke off")]
    Broken,
}

impl Received<'_> {
    pub fn is_large(&self) -> bool {
        self.share.is_some()
    }
}

impl Budget {
    pub fn new() -> Self {
        Self(Semaphore::new(IN_FLIGHT))
    }

    pub async fn read(&self, mut body: Body) -> Result<Received<'_>, Failure> {
        let mut received = Received { bytes: Vec::new(), share: None };
        let Err(problem) = self.fill(&mut received, &mut body).await else { return Ok(received) };
        let start = received.bytes[..received.bytes.len().min(SMALL)].to_vec();
        drop(received);
        if matches!(problem, Problem::TooLarge) {
            // A sender that is still writing would see a reset in place of the answer.
            let deadline = Instant::now() + PATIENCE;
            while let Ok(Some(_)) = next_chunk(&mut body, deadline).await {}
        }
        Err(Failure { start, problem })
    }

    async fn fill<'b>(&'b self, received: &mut Received<'b>, body: &mut Body) -> Result<(), Problem> {
        let deadline = Instant::now() + DEADLINE;
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        received.bytes.reserve_exact(declared.unwrap_or(0).min(SMALL));
        loop {
            let next_by = if received.is_large() { deadline.min(Instant::now() + PATIENCE) } else { deadline };
            let Some(chunk) = next_chunk(body, next_by).await? else { return Ok(()) };
            let length = received.bytes.len() + chunk.len();
            if length > SMALL && !received.is_large() && declared.is_none_or(|declared| declared <= LARGEST) {
                let share = u32::try_from(declared.unwrap_or(IN_FLIGHT).min(IN_FLIGHT)).unwrap_or(u32::MAX);
                received.share = Some(
                    timeout_at(deadline, self.0.acquire_many(share))
                        .await
                        .ok()
                        .and_then(Result::ok)
                        .ok_or(Problem::Stalled)?,
                );
                received.bytes.reserve_exact(declared.unwrap_or(0).saturating_sub(received.bytes.len()));
            }
            received.bytes.extend_from_slice(&chunk);
            // The start is read first, since it holds the uid.
            if length > LARGEST || (length > 1024 && declared.is_some_and(|declared| declared > LARGEST)) {
                return Err(Problem::TooLarge);
            }
        }
    }
}

async fn next_chunk(body: &mut Body, deadline: Instant) -> Result<Option<Bytes>, Problem> {
    if Instant::now() >= deadline {
        return Err(Problem::Stalled);
    }
    let frame = timeout_at(deadline, body.frame()).await.map_err(|_| Problem::Stalled)?;
    Ok(frame.transpose().map_err(|_| Problem::Broken)?.map(|frame| frame.into_data().unwrap_or_default()))
}
