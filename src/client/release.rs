//! Ending a hold and a wait regardless of order, with or without the webhook.

use kube::api::{Api, ListParams, Patch};
use kube::{Client, Error};
use serde_json::json;

use super::raw::Raw;
use super::{FIELD_MANAGER, as_rollguard, guarded, objects, patch, status_code};
use crate::api::hold::{Hold, ReleaseRequest};
use crate::api::{names, upgrading};
use crate::json::{Json, List, pointer_to_key};
use crate::kubernetes::meta::AnyObject;
use crate::order::hold::release;
use crate::workload::{Workload, WorkloadKey};

/// A workload in mid-rollout changes often, and each change fails a guarded write.
const ATTEMPTS: usize = 20;

/// What a forced release has ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Released {
    /// The version that was held.
    pub target: Option<String>,
    /// Its clients were waiting.
    pub wait: bool,
}

/// Ends a workload's hold whether or not its turn has come, and lets its clients go.
pub(crate) async fn force_release(client: &Client, namespace: &str, workload: &WorkloadKey) -> Result<Released, Error> {
    let api = objects(client, workload.kind, Some(namespace));
    let mut released = Released::default();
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
    if object.metadata().annotations.has(names::HELD) {
        if let Some(hold) = Hold::in_force_on(key.kind, &view(&object)?) {
            released.target = Some(hold.target);
        }
        let version = object.metadata().resource_version.to_string();
        object = patch(api, &key.name, &version, release::request(ReleaseRequest::Force, &version)).await?;
    }
    let is_awaited = upgrading::is_labelled(&object.metadata());
    finish_release(api, key, object, ReleaseRequest::Force).await?;
    // This comes last, because a write of a held workload needs the validating webhook.
    if is_awaited {
        api.patch(&key.name, &as_rollguard(), &Patch::Merge(upgrading::end_wait())).await?;
        released.wait = true;
    }
    Ok(())
}

/// Completes a release request, given the `object` that the API server returned for it. If that is still held, no
/// mutating webhook saw the request, so this takes the brake off directly. The validating webhook still judges that
/// write, unless it is forced.
pub(crate) async fn finish_release(
    api: &Api<Raw>,
    key: &WorkloadKey,
    mut object: Raw,
    request: ReleaseRequest,
) -> Result<(), Error> {
    let generation = object.metadata().generation;
    let mut attempts = 1..ATTEMPTS;
    while object.metadata().annotations.has(names::HELD) {
        let version = object.metadata().resource_version.to_string();
        match patch(api, &key.name, &version, release::unaided(key.kind, &view(&object)?, request)).await {
            // The request itself makes a Deployment's controller write its status, so starting over would lose the same
            // race. Only this patch is retried, unless the spec has changed and calls for a new decision.
            Err(error) if status_code(&error) == Some(409) && attempts.next().is_some() => {
                object = api.get(&key.name).await?;
                if object.metadata().generation != generation {
                    return Err(error);
                }
            }
            result => {
                object = result?;
                break;
            }
        }
    }
    // The rollout that has just started keeps changing the object, so the clean-up has its own retries.
    for _ in 1..ATTEMPTS {
        match remove_traces(api, &key.name, &object).await {
            Err(error) if status_code(&error) == Some(409) => object = api.get(&key.name).await?,
            result => return result,
        }
    }
    remove_traces(api, &key.name, &object).await
}

/// Whether a workload owns one of the objects that its kind makes pods from, as a Deployment does a ReplicaSet.
pub(crate) async fn has_revision(client: &Client, namespace: &str, workload: &WorkloadKey) -> Result<bool, Error> {
    #[derive(serde::Deserialize)]
    #[serde(bound(deserialize = "'de: 'a"))]
    struct Listing<'a> {
        items: List<AnyObject<'a>>,
    }

    let Some(plural) = workload.kind.rollout().and_then(|rollout| rollout.pods_come_from) else { return Ok(true) };
    let path = format!("/apis/{}/namespaces/{namespace}/{plural}", workload.kind.resource().api_version);
    let request = kube::core::Request::new(path).list_metadata(&ListParams::default()).map_err(Error::BuildRequest)?;
    let text = client.request_text(request).await?;
    let Listing { items } = crate::json::read(&text).map_err(Error::SerdeError)?;
    let mut owners = items.iter().filter_map(|item| item.metadata.controller());
    Ok(owners.any(|owner| owner.kind == workload.kind.name() && owner.name == &*workload.name))
}

fn view(object: &Raw) -> Result<Workload<'_>, Error> {
    crate::json::read(object.json()).map_err(Error::SerdeError)
}

/// Removes a release request that is still on the object, and rollguard's entry in `managedFields`. If rollguard stayed
/// the owner of `partition`, the user's next server-side apply of that field would conflict.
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
