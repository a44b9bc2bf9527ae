//! Injected probes, the deadlock guard and the leader label, with pods that really run.

mod cost;
mod deadlock;
mod injection;
mod label;
mod liveness;
mod operator;
mod pods;
mod standby;
