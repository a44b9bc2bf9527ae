//! Ending a hold regardless of order, with or without the webhook.

use kube::api::Api;
use kube::{Client, Error};
use serde_json::{Value, json};

use super::{FIELD_MANAGER, Raw, as_rollguard, guarded, objects, patch, status_code};
use crate::model::hold::{Hold, ReleaseRequest};
use crate::model::json::{Json, pointer_to_key};
use crate::model::{Kind, Resource, Workload, WorkloadKey, names};

/// A workload in mid-rollout changes often, and each change fails a guarded write.
const ATTEMPTS: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Released {
    WasNotHeld,
    /// With the version that it may now start.
    Starting(String),
}

pub(crate) async fn force_release(client: &Client, namespace: &str, workload: &WorkloadKey) -> Result<Released, Error> {
    let api = objects(client, Resource::of(workload.kind), Some(namespace));
    let mut released = Released::WasNotHeld;
    let mut attempts = 1..ATTEMPTS;
    loop {
        match attempt(&api, workload, &mut released).await {
            Err(error) if status_code(&error) == Some(409) && attempts.next().is_some() => {}
            result => return result.map(|()| released),
        }
    }
}

async fn attempt(api: &Api<Raw>, key: &WorkloadKey, released: &mut Released) -> Result<(), Error> {
    let mut object = api.get(&key.name).await?;
    // First by asking the webhook, which leaves the user's field with its owner; then directly.
    for directly in [false, true] {
        let workload: Workload<'_> = serde_json::from_str(object.json()).map_err(Error::SerdeError)?;
        if !workload.metadata.annotations.has(names::HELD) {
            break;
        }
        let version = workload.metadata.resource_version.to_string();
        let hold = Hold::in_force_on(key.kind, &workload);
        let mut change = json!({"metadata": {"annotations": {names::RELEASE: ReleaseRequest::Force.token(&version)}}});
        if directly {
            change["metadata"]["annotations"][names::HELD] = Value::Null;
            change["spec"] = hold.as_ref().map_or(json!({}), |hold| own_spec(key.kind, hold));
        }
        if let Some(hold) = hold {
            *released = Released::Starting(hold.target);
        }
        object = patch(api, &key.name, &version, change).await?;
    }
    remove_traces(api, &key.name, &object).await
}

fn own_spec(kind: Kind, hold: &Hold) -> Value {
    match kind {
        Kind::Deployment => json!({"paused": hold.paused.then_some(true)}),
        _ => json!({"updateStrategy": {"rollingUpdate": {"partition": hold.partition}}}),
    }
}

/// Owning `partition` would make the user's next server-side apply of it conflict.
async fn remove_traces(api: &Api<Raw>, name: &str, object: &Raw) -> Result<(), Error> {
    #[derive(serde::Deserialize)]
    struct Entry {
        manager: Option<String>,
    }

    let meta = object.metadata();
    if !meta.annotations.has(names::RELEASE) {
        return Ok(());
    }
    let entries = Json::new(object.json())
        .at("/metadata/managedFields")
        .and_then(|text| serde_json::from_str::<Vec<Entry>>(text).ok());
    let ours = entries.into_iter().flatten().position(|entry| entry.manager.as_deref() == Some(FIELD_MANAGER));
    let paths = [
        Some(pointer_to_key("/metadata/annotations", names::RELEASE)),
        ours.map(|index| format!("/metadata/managedFields/{index}")),
    ];
    let removals = paths.into_iter().flatten().map(|path| json!({"op": "remove", "path": path}));
    api.patch(name, &as_rollguard(), &guarded(&meta.resource_version, removals)?).await.map(drop)
}
