//! Reads and writes of the Kubernetes API, shared by the cache, the webhook, the controller and the commands.
//!
//! An object of any watched kind arrives as [`Raw`] JSON text. Writes are *guarded*: each names the resourceVersion
//! that it was decided for, and fails with a conflict if the object has changed since. [`force_release`] and
//! [`finish_release`] end holds. A [`Target`] connects to the cluster that kubectl would use.
//! [`watch::Source`] follows a resource, and says when it no longer can.

mod connect;
mod kubeconfig;
mod no_proxy;
mod proxy;
mod raw;
mod release;
pub(crate) mod remedy;
#[cfg(test)]
pub(crate) mod stub;
mod transport;
pub(crate) mod watch;

use json_patch::Patch as JsonPatch;
use kube::api::{Api, ListParams, ObjectList, Patch, PatchParams, PostParams};
use kube::{Client, Error};
use serde_json::{Value, json};

pub(crate) use self::connect::{ConnectError, Target, connect_in_pod, is_in_pod};
pub(crate) use self::raw::Raw;
pub(crate) use self::release::{Released, finish_release, force_release, has_revision};
use crate::api::names::FIELD_MANAGER;
use crate::kubernetes::resource::Resource;
use crate::snapshot::{Cluster, Kind, ObjectSummary};

/// Small pages keep a relist from doubling the memory in use.
pub(crate) const PAGE_SIZE: u32 = 200;

/// The API for the objects of one kind in `namespace`, or in all namespaces for `None`.
pub(crate) fn objects(client: &Client, kind: impl Into<Kind>, namespace: Option<&str>) -> Api<Raw> {
    let kind = kind.into();
    match namespace.filter(|_| kind.is_namespaced()) {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &kind),
        None => Api::all_with(client.clone(), &kind),
    }
}

/// The HTTP status of a refusal by the API server.
pub(crate) fn status_code(error: &Error) -> Option<u16> {
    match error {
        Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// Words an error for the user: the API server's own message if it answered, else the innermost cause.
pub(crate) fn describe(error: &Error) -> String {
    if let Error::Api(status) = error {
        return status.message.clone();
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let cause = causes.last().unwrap_or(error);
    let advice = crate::keys::handshake_advice(cause).map(|advice| format!("; {advice}"));
    format!("no answer from the API server: {cause}{}", advice.unwrap_or_default())
}

pub(crate) async fn server_version(client: &Client) -> Result<Option<(u64, u64)>, Error> {
    let info = client.apiserver_version().await?;
    // Managed clusters report a minor such as "29+".
    let number = |text: &str| text.trim_end_matches(|c: char| !c.is_ascii_digit()).parse().ok();
    let tag = crate::kubernetes::version::Version::parse(&info.git_version);
    Ok(number(&info.major).zip(number(&info.minor)).or(tag.is_numbered().then(|| (tag.part(0), tag.part(1)))))
}

/// Whether this client may patch pods in every namespace.
pub(crate) async fn may_patch_pods(client: &Client) -> Result<bool, Error> {
    let review = json!({"spec": {"resourceAttributes": {"verb": "patch", "resource": "pods"}}});
    let reviews = kube::core::Request::new("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
    let request = reviews.create(&PostParams::default(), review.to_string().into()).map_err(Error::BuildRequest)?;
    Ok(client.request::<Value>(request).await?["status"]["allowed"] == true)
}

/// Gives `each` every object of one resource, a page at a time.
pub(crate) async fn list(
    client: &Client,
    kind: Kind,
    namespace: Option<&str>,
    each: impl FnMut(&Raw) -> Result<(), Error>,
) -> Result<(), Error> {
    list_selected(client, kind.resource(), namespace.filter(|_| kind.is_namespaced()), None, each).await
}

/// Like [`list`], for a resource that need not be watched, and for the objects that a label selector matches.
async fn list_selected(
    client: &Client,
    resource: &Resource,
    namespace: Option<&str>,
    selector: Option<&str>,
    mut each: impl FnMut(&Raw) -> Result<(), Error>,
) -> Result<(), Error> {
    let request = kube::core::Request::new(resource.path(namespace));
    let mut page = ListParams { label_selector: selector.map(str::to_owned), ..ListParams::default().limit(PAGE_SIZE) };
    loop {
        let list: ObjectList<Raw> = client.request(request.list(&page).map_err(Error::BuildRequest)?).await?;
        list.items.iter().try_for_each(&mut each)?;
        match list.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => page.continue_token = Some(token),
            None => return Ok(()),
        }
    }
}

/// Adds one resource, as it is now, to a snapshot. A CRD that is not installed has no objects.
pub(crate) async fn load(
    client: &Client,
    cluster: &mut Cluster,
    kind: Kind,
    namespace: Option<&str>,
) -> Result<(), Error> {
    let apply = |raw: &Raw| raw.summary(kind).map(|summary| cluster.apply(summary, None));
    match list(client, kind, namespace, apply).await {
        Err(error) if status_code(&error) == Some(404) => Ok(()),
        result => result,
    }
}

pub(crate) async fn get(
    client: &Client,
    kind: Kind,
    namespace: &str,
    name: &str,
) -> Result<Option<ObjectSummary>, Error> {
    objects(client, kind, Some(namespace)).get_opt(name).await?.map(|raw| raw.summary(kind)).transpose()
}

/// A merge patch that applies only to the version of the object that it was made for.
pub(crate) async fn patch(api: &Api<Raw>, name: &str, resource_version: &str, mut patch: Value) -> Result<Raw, Error> {
    patch["metadata"]["resourceVersion"] = resource_version.into();
    api.patch(name, &as_rollguard(), &Patch::Merge(patch)).await
}

/// Replaces the object's status, unless the object has changed since `resource_version`.
pub(crate) async fn put_status(
    api: &Api<Raw>,
    name: &str,
    resource_version: &str,
    status: Value,
) -> Result<Raw, Error> {
    let patch = guarded(resource_version, [json!({"op": "add", "path": "/status", "value": status})])?;
    api.patch_status(name, &as_rollguard(), &patch).await
}

fn guarded(resource_version: &str, operations: impl IntoIterator<Item = Value>) -> Result<Patch<()>, Error> {
    let guard = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version});
    let patch = serde_json::from_value::<JsonPatch>(std::iter::once(guard).chain(operations).collect());
    patch.map(Patch::Json).map_err(Error::SerdeError)
}

pub(crate) fn as_rollguard() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }
}
