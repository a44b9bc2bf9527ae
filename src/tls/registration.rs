//! The `caBundle` of a webhook configuration. Nothing else in it is ever written: the chart owns the
//! object, and some platforms edit its selectors.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use super::Error;

/// The MutatingWebhookConfiguration or the ValidatingWebhookConfiguration that points at rollguard.
pub(super) struct Registration {
    pub api: Api<DynamicObject>,
    pub name: String,
    kind: String,
}

impl Registration {
    pub fn both(client: &Client, name: &str) -> [Self; 2] {
        [
            ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        ]
        .map(|resource| Self {
            api: Api::all_with(client.clone(), &resource),
            name: name.to_owned(),
            kind: resource.kind,
        })
    }

    /// `None` while it does not exist: installers create it after the Deployment.
    pub async fn read(&self) -> Result<Option<DynamicObject>, Error> {
        let found = self.api.get_opt(&self.name).await;
        found.map_err(|cause| self.failed("read", cause))
    }

    /// Makes every webhook trust `bundle`, unless the object has changed since `seen`.
    /// Returns whether that took a write.
    pub async fn publish(&self, seen: &DynamicObject, bundle: &str) -> Result<bool, Error> {
        let bundle = BASE64_STANDARD.encode(bundle);
        let webhooks = seen.data["webhooks"].as_array().into_iter().flatten();
        // The patch names every webhook, in order, since a strategic merge takes the list's order from the patch.
        let (current, patched): (Vec<bool>, Vec<Value>) = webhooks
            .map(|webhook| {
                let patched = json!({"name": webhook["name"], "clientConfig": {"caBundle": bundle}});
                (webhook["clientConfig"]["caBundle"] == bundle, patched)
            })
            .unzip();
        if !current.contains(&false) {
            return Ok(false);
        }
        let patch = Patch::Strategic(json!({
            "metadata": {"resourceVersion": seen.metadata.resource_version},
            "webhooks": patched,
        }));
        self.api
            .patch(&self.name, &PatchParams::apply("rollguard"), &patch)
            .await
            .map_err(|cause| self.failed("set the caBundle of", cause))?;
        tracing::info!(kind = self.kind, name = self.name, "caBundle published");
        Ok(true)
    }

    fn failed(&self, verb: &str, cause: kube::Error) -> Error {
        Error::cluster(format!("{verb} {}/{}", self.kind, self.name), cause)
    }
}
