//! Takes the real steps as `client/remedy.rs` does, but one request at a time, so that a test can come between any two.

use std::collections::VecDeque;

use k8s_openapi::jiff::Timestamp;

use super::server::Server;
use crate::api::journal::{JOURNALS, Phase, RemedyJournal};
use crate::controller::remedies::intent::Circumstances;
use crate::kubernetes::selector;
use crate::remedy::{self, Call, Dependent, Intent, Listing, Observed, Stored};
use crate::simulation::sim::NAMESPACE;

#[derive(Clone, Default)]
pub struct Driver {
    next: Next,
    journal: Option<RemedyJournal>,
    /// Takes the place of what the policy and the orders say.
    pub intent: Option<Intent>,
}

#[derive(Clone, Default)]
enum Next {
    #[default]
    ReadJournal,
    ReadWorkload,
    ReadDependents(Box<Observed>),
    Send(VecDeque<Call>),
}

impl Driver {
    pub fn step(&mut self, server: &mut Server) {
        self.request(server);
        while !matches!(self.next, Next::ReadJournal) {
            self.request(server);
        }
    }

    /// Whether its next request is one that may write.
    pub fn is_sending(&self) -> bool {
        matches!(self.next, Next::Send(_))
    }

    pub fn request(&mut self, server: &mut Server) {
        self.next = match std::mem::take(&mut self.next) {
            Next::ReadJournal => {
                self.journal = server.stored_journal();
                Next::ReadWorkload
            }
            Next::ReadWorkload => Next::ReadDependents(Box::new(self.observe(server, server.sim.now))),
            Next::ReadDependents(mut observed) => {
                for listing in remedy::listings(self.journal.as_ref(), &observed) {
                    server.add_dependents(&listing, &mut observed);
                }
                Next::Send(remedy::next_step(self.journal.as_ref(), &observed).calls.into())
            }
            Next::Send(calls) => self.send(server, calls),
        };
    }

    pub fn observe(&self, server: &Server, now: Timestamp) -> Observed {
        let key = server.key.clone().unwrap();
        let workload = server.workload().map(|object| Stored::read(key.kind, &object.to_string()).unwrap());
        let circumstances =
            Circumstances { cluster: &server.sim.cluster, policy: &server.sim.policy, namespace: NAMESPACE, now };
        let allowed = workload.as_ref().map(|workload| circumstances.intent(self.journal.as_ref(), workload));
        let intent = self.intent.clone().or(allowed).unwrap_or(Intent::Proceed);
        let late_write = self.journal.as_ref().filter(|it| it.spec.phase == Phase::Creating && workload.is_none());
        let late_write =
            late_write.and_then(|it| server.late_write(Stored::read(key.kind, &it.spec.object).unwrap().version()));
        let late_write = late_write.map(|object| Stored::read(key.kind, &object.to_string()).unwrap());
        Observed {
            key,
            workload,
            late_write,
            dependents: Vec::new(),
            namespace_is_going: server.namespace_is_going,
            intent,
            now,
        }
    }

    fn send(&mut self, server: &mut Server, mut calls: VecDeque<Call>) -> Next {
        let Some(call) = calls.pop_front() else { return Next::ReadJournal };
        match server.call(&call) {
            Ok(()) if call.resource.kind == JOURNALS.kind => self.journal = server.stored_journal(),
            Ok(()) => {}
            Err((code, reason)) if call.expects(code, reason) => {}
            Err((code, reason)) if call.is_overtaken(code, reason) => calls.clear(),
            Err(_) => {
                let why = format!("cannot {}", call.purpose);
                calls = self.journal.take().and_then(|journal| remedy::blocked(&journal, &why)).into_iter().collect();
            }
        }
        Next::Send(calls)
    }
}

impl Server {
    pub fn add_dependents(&self, listing: &Listing, observed: &mut Observed) {
        for object in self.all(listing.resource.kind) {
            if selector::split(&listing.selector).all(|(key, value)| object["metadata"]["labels"][key] == value) {
                Dependent::add(&mut observed.dependents, &observed.key, listing.resource, &object.to_string()).unwrap();
            }
        }
    }

    pub fn stored_journal(&self) -> Option<RemedyJournal> {
        self.journal.clone().map(|journal| serde_json::from_value(journal).unwrap())
    }
}
