//! Injected probes, the deadlock guard and the leader label, with pods that really run.

mod cost;
mod deadlock;
mod evidence;
mod injection;
mod label;
mod liveness;
mod network;
mod operator;
mod pods;
mod standby;
mod web;
