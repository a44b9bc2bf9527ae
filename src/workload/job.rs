//! The Job. It can be a member of an order, but nothing holds it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::kind::{Description, WorkloadKind};
use super::progress::{End, Progress};
use super::view::Workload;
use crate::json::List;
use crate::kubernetes::condition::Condition;
use crate::kubernetes::resource::{Need, Resource, Role};
use crate::kubernetes::schema::defaults::{default, pod_defaults};
use crate::kubernetes::schema::fields::{METADATA, SELECTOR, TEMPLATE};
use crate::kubernetes::schema::shape::Shape::{self, Boolean, Integer, Struct, Text};
use crate::kubernetes::schema::shape::{WrongType, plain, pointer};

pub(crate) const JOB: WorkloadKind = WorkloadKind(&Description {
    resource: Resource {
        api_version: "batch/v1",
        kind: "Job",
        plural: "jobs",
        short_name: None,
        is_namespaced: true,
        role: Role::Judged,
        need: Need::Required,
        apply_defaults,
    },
    progress,
    assume_finished,
    // The chart's condition for calling rollguard lists these too.
    fixed_fields: &[
        "template",
        "selector",
        "completions",
        "completionMode",
        "podFailurePolicy",
        "successPolicy",
        "backoffLimitPerIndex",
        "managedBy",
    ],
    rollout: None,
});

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct JobStatus<'a> {
    conditions: List<Condition<'a>>,
}

fn progress(job: &Workload<'_>) -> Progress {
    let status: JobStatus<'_> = job.status();
    let condition = |name| status.conditions.iter().find(|condition| condition.is(name, "True"));
    let ended = |name| condition(name).map(|end| end.since().or(job.metadata.created()).unwrap_or_default());
    Progress {
        desired: 1,
        paused: job.spec.suspend == Some(true),
        end: ended("Complete").map(End::Succeeded).or(ended("Failed").map(End::Failed)).map(Box::new),
        failure: condition("Failed").map(Condition::cause),
        ..Progress::default()
    }
}

fn assume_finished(job: &mut Value) {
    if job["status"].get("conditions").is_none() {
        job["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
    }
}

const OBJECT: Shape = Struct(&[METADATA, plain("spec", SPEC)]);

const SPEC: Shape = Struct(&[
    SELECTOR,
    TEMPLATE,
    pointer("completions", Integer),
    pointer("parallelism", Integer),
    pointer("backoffLimit", Integer),
    pointer("completionMode", Text).or_text("NonIndexed"),
    pointer("suspend", Boolean),
]);

fn apply_defaults(job: &mut Value) -> Result<(), WrongType> {
    OBJECT.conform(job)?;
    if let Some(labels) = job.pointer("/spec/template/metadata/labels").cloned() {
        default(&mut job["metadata"]["labels"], labels);
    }
    let spec = &mut job["spec"];
    if spec.get("parallelism").is_none() {
        default(&mut spec["completions"], 1);
        spec["parallelism"] = 1.into();
    }
    let retries = if spec.get("backoffLimitPerIndex").is_some() { i32::MAX } else { 6 };
    default(&mut spec["backoffLimit"], retries);
    default(&mut spec["suspend"], false);
    default(&mut spec["manualSelector"], false);
    let replacement = if spec.get("podFailurePolicy").is_some() { "Failed" } else { "TerminatingOrFailed" };
    default(&mut spec["podReplacementPolicy"], replacement);
    pod_defaults(&mut spec["template"]["spec"]);
    Ok(())
}
