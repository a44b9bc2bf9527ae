//! The release that `helm upgrade --dry-run=server --output json` prints, as the objects that Helm would send.

use serde::Deserialize;
use serde_json::Value;

use super::error::{Cause, InputError};
use super::source::Source;
use crate::kubernetes::well_known::{HELM_RELEASE, HELM_RELEASE_NAMESPACE, MANAGED_BY};

/// An install or an upgrade that Helm has rendered and not sent.
#[derive(Deserialize)]
pub(crate) struct DryRun {
    name: String,
    pub(crate) namespace: String,
    info: Info,
    #[serde(default)]
    manifest: String,
    #[serde(default)]
    hooks: Vec<RenderedHook>,
}

#[derive(Deserialize)]
struct Info {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Status {
    PendingInstall,
    PendingUpgrade,
}

#[derive(Deserialize)]
struct RenderedHook {
    path: String,
    manifest: String,
    #[serde(default)]
    events: Vec<String>,
}

impl DryRun {
    pub(crate) fn read(source: &Source) -> Result<Self, InputError> {
        // Helm may first say what it has downloaded.
        let preamble = source.text.split_inclusive('\n').take_while(|line| !line.starts_with('{'));
        let json = &source.text[preamble.map(str::len).sum()..];
        // serde's message may quote a value, and the release holds Secrets.
        serde_json::from_str(json).map_err(|_| InputError::new(&source.name, None, Cause::NoDryRun))
    }

    /// The release's manifest and, `with_hooks`, the hooks that this operation runs.
    pub(crate) fn into_sources(self, with_hooks: bool) -> Result<Vec<Source>, InputError> {
        let events = match self.info.status {
            Status::PendingInstall => ["pre-install", "post-install"],
            Status::PendingUpgrade => ["pre-upgrade", "post-upgrade"],
        };
        let runs = |hook: &RenderedHook| with_hooks && hook.events.iter().any(|event| events.contains(&&**event));
        let hooks = self.hooks.into_iter().filter(runs);
        let hooks = hooks.map(|hook| Source::new(format!("<hook {}>", hook.path), hook.manifest.into()));
        let mut manifest = Source::new("<manifest>", self.manifest.into())?;
        manifest.helm_release = Some(HelmRelease { name: self.name, namespace: self.namespace });
        hooks.chain([Ok(manifest)]).collect()
    }
}

#[derive(Debug)]
pub(super) struct HelmRelease {
    name: String,
    namespace: String,
}

impl HelmRelease {
    /// Adds what Helm adds as it sends an object that is no hook. A dry run does not print it.
    pub(super) fn mark(&self, object: &mut Value) {
        let Some(metadata) = object.get_mut("metadata").filter(|metadata| metadata.is_object()) else { return };
        for (field, key, value) in [
            ("labels", MANAGED_BY, "Helm"),
            ("annotations", HELM_RELEASE, &self.name),
            ("annotations", HELM_RELEASE_NAMESPACE, &self.namespace),
        ] {
            if let entries @ (Value::Null | Value::Object(_)) = &mut metadata[field] {
                entries[key] = value.into();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifests::{Side, read};

    fn service(name: &str, metadata: &str) -> String {
        format!(
            "apiVersion: v1\nkind: Service\nmetadata: {{name: {name}, {metadata}}}\nspec: {{ports: [{{port: 80}}]}}\n"
        )
    }

    fn release(status: &str) -> Value {
        let hooks = ["pre-install", "post-upgrade", "test", "pre-delete"].map(|event| {
            let manifest = service(event, &format!("annotations: {{helm.sh/hook: {event}}}"));
            json!({"path": "shop/templates/hooks.yaml", "manifest": manifest, "events": [event]})
        });
        let manifest = service("web", "labels: null, annotations: {argocd.argoproj.io/hook: Sync}");
        json!({"name": "shop", "namespace": "prod", "info": {"status": status}, "manifest": manifest, "hooks": hooks})
    }

    fn sources(printed: &str, with_hooks: bool) -> Result<Vec<Source>, InputError> {
        DryRun::read(&Source::new("in.json", printed.into())?)?.into_sources(with_hooks)
    }

    #[test]
    fn only_the_hooks_that_would_run_are_read() {
        for (status, with_hooks, expected) in [
            ("pending-install", true, &["pre-install", "web"][..]),
            ("pending-upgrade", true, &["post-upgrade", "web"]),
            ("pending-upgrade", false, &["web"]),
        ] {
            let printed = format!("Pulled: registry.example/shop:1\r\n{:#}\r\n", release(status));
            let sources = sources(&printed, with_hooks).unwrap();
            let names: Vec<_> = read(&sources, Side::New).unwrap().into_iter().map(|it| it.name).collect();
            assert_eq!(names, expected);
        }
    }

    #[test]
    fn an_object_that_is_no_hook_of_helms_is_marked_and_updated() {
        let sources = sources(&release("pending-upgrade").to_string(), true).unwrap();
        let [hook, web] = &read(&sources, Side::New).unwrap()[..] else { panic!("expected two objects") };
        assert!(hook.is_always_new() && !hook.json().contains(HELM_RELEASE));
        assert!(!web.is_always_new());
        let metadata = &serde_json::from_str::<Value>(web.json()).unwrap()["metadata"];
        assert_eq!(metadata["labels"], json!({MANAGED_BY: "Helm"}));
        assert_eq!(metadata["annotations"][HELM_RELEASE], "shop");
        assert_eq!(metadata["annotations"][HELM_RELEASE_NAMESPACE], "prod");
    }

    #[test]
    fn anything_but_a_whole_dry_run_is_refused() {
        let whole = release("pending-upgrade").to_string();
        for printed in ["", &service("web", ""), &whole[..whole.len() - 1], &release("deployed").to_string()] {
            let error = sources(printed, true).unwrap_err().to_string();
            assert_eq!(error, format!("in.json: {}", Cause::NoDryRun));
        }
    }
}
