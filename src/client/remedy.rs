//! Takes the steps of a workload's remedy against the API server, for the controller and for `rollguard release`.

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::jiff::Timestamp;
use kube::api::{GetParams, Patch, PatchParams, PostParams, WatchEvent, WatchParams};
use kube::core::{Request, Status};
use kube::{Api, Client, Error, ResourceExt};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::transport::SendOnce;
use super::{Raw, describe, list_selected, objects, status_code};
use crate::api::journal::{self, JOURNALS, Phase, RemedyJournal};
use crate::api::names::FIELD_MANAGER;
use crate::json::Json;
use crate::kubernetes::meta::annotation;
use crate::kubernetes::resource::{CLAIMS, Resource};
use crate::kubernetes::well_known::CLASS_ANNOTATION;
use crate::remedy::{self, Call, Dependent, Intent, Listing, Observed, Step, Stored, Then, Verb};
use crate::snapshot::Kind;
use crate::workload::WorkloadKey;

/// The API server gives all the webhooks of one request about this long.
const CALL_DEADLINE: Duration = Duration::from_secs(35);
const REPLAY_DEADLINE: Duration = Duration::from_secs(2);

/// One workload, whose remedy is driven.
#[derive(Clone, Copy)]
pub(crate) struct Driver<'d> {
    pub client: &'d Client,
    pub namespace: &'d str,
    pub key: &'d WorkloadKey,
}

/// What has come of one step.
pub(crate) struct Report {
    /// The journal as it was before the step, or as the step has left it if it has written it.
    pub journal: Option<RemedyJournal>,
    /// The UID of the workload, for Events.
    pub uid: Option<String>,
    pub result: Result<Then, Setback>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Setback {
    /// Something changed after it was read.
    Overtaken,
    /// A read or a call has failed, for this reason.
    Failed(String),
}

impl Driver<'_> {
    /// Reads what the next step needs, and takes it. `intent` is given the journal and the workload.
    pub async fn step(self, intent: impl FnOnce(Option<&RemedyJournal>, &Stored) -> Intent) -> Report {
        let (journal, observed) = match in_time(self.observe(intent)).await {
            Ok(read) => read,
            Err(error) => {
                return Report {
                    journal: None,
                    uid: None,
                    result: Err(Setback::Failed(format!("cannot read it: {}", describe(&error)))),
                };
            }
        };
        let Step { calls, then } = remedy::next_step(journal.as_ref(), &observed);
        let uid = observed.workload.map(|workload| workload.uid().to_owned());
        let mut report = Report { journal, uid, result: Ok(then) };
        for call in &calls {
            if let Err(setback) = self.perform(call, &mut report.journal).await {
                report.result = Err(setback);
                break;
            }
        }
        if let (Err(Setback::Failed(why)), Some(journal)) = (&report.result, &report.journal)
            && let Some(note) = remedy::blocked(journal, why)
        {
            // The failure is reported anyway, and the next step writes it again.
            _ = self.perform(&note, &mut report.journal).await;
        }
        report
    }

    /// The journal is read first. A workload is then never older than the journal that it is judged with.
    async fn observe(
        self,
        intent: impl FnOnce(Option<&RemedyJournal>, &Stored) -> Intent,
    ) -> Result<(Option<RemedyJournal>, Observed), Error> {
        let journal = self.journal().await?;
        let mut observed = self.observe_workload().await?;
        if let Some(workload) = &observed.workload {
            observed.intent = intent(journal.as_ref(), workload);
        }
        if observed.workload.as_ref().is_some_and(Stored::is_going) {
            let namespace = objects(self.client, Kind::Namespace, None).get_opt(self.namespace).await?;
            observed.namespace_is_going = namespace.is_none_or(|it| it.metadata().deletion_timestamp.is_set());
        }
        let creating = journal.as_ref().filter(|it| it.spec.phase == Phase::Creating && observed.workload.is_none());
        if let Some(saved) = creating.and_then(|journal| Stored::read(self.key.kind, &journal.spec.object).ok()) {
            observed.late_write = self.late_write(saved.version()).await;
        }
        for listing in remedy::listings(journal.as_ref(), &observed) {
            self.add_dependents(&listing, &mut observed).await?;
        }
        Ok((journal, observed))
    }

    pub async fn journal(self) -> Result<Option<RemedyJournal>, Error> {
        match self.get(&JOURNALS, &journal::name_for(self.key)).await {
            Ok(found) => found.map(|raw| serde_json::from_str(raw.json())).transpose().map_err(Error::SerdeError),
            // A step without the journal starts with its create, and the marks of a withdrawn request need none.
            Err(error) if status_code(&error) == Some(403) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The workload alone.
    pub async fn observe_workload(self) -> Result<Observed, Error> {
        let raw = self.get(self.key.kind.resource(), &self.key.name).await?;
        let workload = raw.map(|raw| Stored::read(self.key.kind, raw.json())).transpose().map_err(Error::SerdeError)?;
        let (key, now) = (self.key.clone(), Timestamp::now());
        Ok(Observed {
            key,
            workload,
            late_write: None,
            dependents: Vec::new(),
            namespace_is_going: false,
            intent: Intent::Proceed,
            now,
        })
    }

    pub async fn add_dependents(self, listing: &Listing, observed: &mut Observed) -> Result<(), Error> {
        let add = |raw: &Raw| Dependent::add(&mut observed.dependents, self.key, listing.resource, raw.json());
        list(self.client, listing.resource, Some(self.namespace), &listing.selector, add).await
    }

    /// The last state of a workload that has gone, if it was written after `version`. Only a watch can tell. A workload must
    /// not stay missing for want of that, so any failure counts as no such write.
    async fn late_write(self, version: &str) -> Option<Stored> {
        let params = WatchParams::default().fields(&format!("metadata.name={}", self.key.name)).disable_bookmarks();
        let api = objects(self.client, self.key.kind, Some(self.namespace));
        let mut last = None;
        let replay = async {
            let mut events = pin!(api.watch(&params, version).await.ok()?);
            while let Ok(WatchEvent::Modified(object)) = events.next().await? {
                last = Stored::read(self.key.kind, object.json()).ok();
            }
            Some(())
        };
        _ = timeout(REPLAY_DEADLINE, replay).await;
        last
    }

    async fn get(self, resource: &Resource, name: &str) -> Result<Option<Raw>, Error> {
        let request = Request::new(resource.path(Some(self.namespace))).get(name, &GetParams::default());
        match self.client.request(request.map_err(Error::BuildRequest)?).await {
            Err(error) if status_code(&error) == Some(404) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Sends one call. If it writes the journal, `journal` becomes what was stored.
    pub async fn perform(self, call: &Call, journal: &mut Option<RemedyJournal>) -> Result<(), Setback> {
        match in_time(self.send(call)).await {
            Ok(text) if call.resource.kind == JOURNALS.kind && call.verb != Verb::Delete => {
                *journal = serde_json::from_str(&text).ok()
            }
            Ok(text) => return call.objection(&text).map_or(Ok(()), |why| Err(Setback::Failed(why))),
            Err(Error::Api(status)) if call.expects(status.code, &status.reason) => {}
            Err(Error::Api(status)) if call.is_overtaken(status.code, &status.reason) => {
                return Err(Setback::Overtaken);
            }
            Err(error) => return Err(Setback::Failed(format!("cannot {}: {}", call.purpose, describe(&error)))),
        }
        Ok(())
    }

    async fn send(self, call: &Call) -> Result<String, Error> {
        let (request, name) = (Request::new(call.resource.path(Some(self.namespace))), &*call.name);
        let post = PostParams { dry_run: call.is_dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        let body = || call.body.to_string().into_bytes();
        let request = match call.verb {
            Verb::Confirm => {
                let conflict =
                    || Error::Api(Status::failure("it was written once more", "Conflict").with_code(409).boxed());
                let late = self.late_write(call.body.as_str().unwrap_or_default()).await;
                return late.map_or(Ok(String::new()), |_| Err(conflict()));
            }
            Verb::Create => request.create(&post, body()),
            Verb::Replace => request.replace(name, &post, body()),
            Verb::Evict => request.create_subresource("eviction", name, &post, body()),
            Verb::Patch => request.patch(
                name,
                &PatchParams { dry_run: call.is_dry_run, ..super::as_rollguard() },
                &Patch::Merge(&call.body),
            ),
            Verb::Delete => {
                let mut options = call.body.clone();
                options["dryRun"] = json!(Vec::from_iter(call.is_dry_run.then_some("All")));
                request
                    .delete(name, &Default::default())
                    .map(|request| request.map(|_| options.to_string().into_bytes()))
            }
        };
        let mut request = request.map_err(Error::BuildRequest)?;
        request.extensions_mut().insert(SendOnce);
        self.client.request_text(request).await
    }
}

pub(crate) async fn in_time<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(CALL_DEADLINE, request).await.map_err(|elapsed| Error::Service(elapsed.into()))?
}

async fn list(
    client: &Client,
    resource: &Resource,
    namespace: Option<&str>,
    selector: &str,
    mut each: impl FnMut(&Raw) -> serde_json::Result<()>,
) -> Result<(), Error> {
    list_selected(client, resource, namespace, Some(selector), |raw| each(raw).map_err(Error::SerdeError)).await
}

/// The journals in `namespace`, or in all. There are none without their CRD, or for a role that has no remedy on.
pub(crate) async fn journals(client: &Client, namespace: Option<&str>) -> Result<Vec<RemedyJournal>, Error> {
    let mut all = Vec::new();
    let add = |raw: &Raw| {
        let journal = serde_json::from_str::<RemedyJournal>(raw.json()).ok();
        all.extend(
            journal.map(|it| RemedyJournal { spec: journal::Journal { object: String::new(), ..it.spec }, ..it }),
        );
        Ok(())
    };
    match list(client, &JOURNALS, namespace, "", add).await {
        Err(error) if !matches!(status_code(&error), Some(403 | 404)) => Err(error),
        _ => Ok(all),
    }
}

/// A PVC that the StatefulSet `set` has made from one of its `claims` and that cannot grow, with its storage class.
pub(crate) async fn fixed_claim(
    client: &Client,
    namespace: &str,
    set: &str,
    claims: &[String],
) -> Result<Option<[String; 2]>, Error> {
    let mut by_class = std::collections::BTreeMap::new();
    let add = |raw: &Raw| {
        let (name, json) = (raw.name_any(), Json::new(raw.json()));
        if claims.iter().any(|claim| remedy::is_claim_of(&name, claim, set)) {
            let class = json.value_at(&annotation(CLASS_ANNOTATION)).or(json.value_at("/spec/storageClassName"));
            // An unbound PVC may yet be given the default class.
            let is_bound = json.value_at::<Value>("/status/phase").is_some_and(|phase| phase == "Bound");
            class.or(is_bound.then(String::new)).map(|class: String| by_class.entry(class).or_insert(name));
        }
        Ok(())
    };
    list(client, &CLAIMS, Some(namespace), "", add).await?;
    for (class, claim) in by_class {
        let found =
            if class.is_empty() { None } else { Api::<StorageClass>::all(client.clone()).get_opt(&class).await? };
        if found.is_none_or(|found| found.allow_volume_expansion != Some(true)) {
            return Ok(Some([claim, class]));
        }
    }
    Ok(None)
}
