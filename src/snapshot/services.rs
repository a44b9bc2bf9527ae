//! The Services of one namespace, found from a pod's labels without trying each selector.

use std::collections::{BTreeMap, BTreeSet};

use ecow::EcoString;

use super::summary::ServiceSummary;
use crate::json::TextMap;

#[derive(Clone, Debug, Default)]
pub(super) struct Services {
    by_name: BTreeMap<EcoString, ServiceSummary>,
    /// The names of Services by `key=value`. Each is filed under one term of its selector: the one with the fewest
    /// names when it was inserted. A label that many Services share then does not gather them all.
    by_term: BTreeMap<EcoString, Vec<EcoString>>,
}

fn term((key, value): (&str, &str)) -> EcoString {
    format!("{key}={value}").into()
}

impl Services {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(AsRef::as_ref)
    }

    pub fn insert(&mut self, name: &str, service: ServiceSummary) {
        self.remove(name);
        let terms = service.selector.iter().map(term);
        if let Some(rarest) = terms.min_by_key(|term| self.by_term.get(term).map_or(0, Vec::len)) {
            self.by_term.entry(rarest).or_default().push(name.into());
        }
        self.by_name.insert(name.into(), service);
    }

    pub fn remove(&mut self, name: &str) {
        let Some(service) = self.by_name.remove(name) else { return };
        for term in service.selector.iter().map(term) {
            let Some(names) = self.by_term.get_mut(&term) else { continue };
            names.retain(|other| **other != *name);
            if names.is_empty() {
                self.by_term.remove(&term);
            }
        }
    }

    pub fn selecting(&self, labels: &TextMap<'_>) -> impl Iterator<Item = (&str, &ServiceSummary)> {
        let filed: BTreeSet<_> = labels.iter().filter_map(|label| self.by_term.get(&term(label))).flatten().collect();
        let services = filed.into_iter().filter_map(|name| Some((&**name, self.by_name.get(name)?)));
        services.filter(|(_, service)| service.selector.iter().all(|(key, value)| labels.get(key) == Some(value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::summary::Labels;

    fn service(app: &str) -> ServiceSummary {
        ServiceSummary { selector: Labels::new([("team", "zoo"), ("app", app)].into_iter()), tcp_targets: [].into() }
    }

    #[test]
    fn a_shared_term_does_not_gather_every_service() {
        let mut services = Services::default();
        ["otter", "seal", "walrus"].into_iter().for_each(|app| services.insert(app, service(app)));
        assert!(services.by_term.values().all(|names| names.len() == 1));

        let seal: TextMap<'_> = serde_json::from_str(r#"{"app": "seal", "team": "zoo", "tier": "web"}"#).unwrap();
        assert_eq!(services.selecting(&seal).collect::<Vec<_>>(), [("seal", &service("seal"))]);
        services.insert("otter", service("seal"));
        assert_eq!(services.selecting(&seal).count(), 2);

        ["otter", "seal", "walrus"].into_iter().for_each(|name| services.remove(name));
        assert!(services.by_term.is_empty());
    }
}
