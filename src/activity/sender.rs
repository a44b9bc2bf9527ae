//! Writes one report to the API server.

use std::time::Duration;

use k8s_openapi::api::core::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{Api, Patch, PostParams};
use kube::{Client, ResourceExt};
use serde_json::json;

use super::outbox::{Report, Topic, Written};
use crate::api::names;
use crate::client;
use crate::engine::Outcome;
use crate::kubernetes::event::{event, reference};

const DEADLINE: Duration = Duration::from_secs(5);

pub(super) async fn write(client: &Client, report: &Report) -> Result<Written, String> {
    let written = tokio::time::timeout(DEADLINE, attempt(client, report)).await.map_err(|_| "timed out")?;
    written.map_err(|error| client::describe(&error))
}

async fn attempt(client: &Client, report: &Report) -> kube::Result<Written> {
    let Report { topic, message, count, first, last, earlier } = report;
    let object = reference(topic.kind.resource(), &topic.namespace, &topic.name, &topic.uid);
    let mut event = event(object, topic.outcome.reason(), !topic.outcome.is_patch(), message.clone(), *last);
    let events = Api::<Event>::namespaced(client.clone(), event.metadata.namespace.as_deref().unwrap_or_default());
    // An Event's count is a signed 32-bit number.
    let capped = |count: u32| i32::try_from(count).unwrap_or(i32::MAX);
    if let Some(earlier) = earlier {
        let count = earlier.count.saturating_add(*count);
        let patch = Patch::Merge(json!({"count": capped(count), "lastTimestamp": Time(*last), "message": message}));
        match events.patch(&earlier.name, &client::as_rollguard(), &patch).await {
            // The Event has expired, or the role is that of rollguard 0.1.0, which could only create one.
            Err(error) if matches!(client::status_code(&error), Some(403 | 404)) => {}
            result => return result.map(|_| Written { name: earlier.name.clone(), count }),
        }
    }
    if topic.uid.is_empty() {
        event.involved_object.uid = uid_of_created(client, topic).await;
    }
    event.labels_mut().insert(names::RULE.into(), topic.rule.into());
    (event.count, event.first_timestamp) = (Some(capped(*count)), Some(Time(*first)));
    let created = events.create(&PostParams::default(), &event).await?;
    Ok(Written { name: created.name_any(), count: *count })
}

/// `kubectl describe` finds an object's Events by its uid, which a create gets only after admission.
async fn uid_of_created(client: &Client, topic: &Topic) -> Option<String> {
    if topic.outcome == Outcome::Denied {
        return None;
    }
    let stored = client::objects(client, topic.kind, Some(&topic.namespace)).get_opt(&topic.name).await.ok()??;
    Some(stored.metadata().uid.to_string())
}
