//! The view of a Service.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;

use super::meta::Meta;
use crate::json::{Lazy, List, Text, TextMap};

pub(crate) const HEADLESS: &str = "None";

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct Service<'a> {
    pub metadata: Meta<'a>,
    pub spec: ServiceSpec<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct ServiceSpec<'a> {
    r#type: Text<'a>,
    #[serde(rename = "clusterIP")]
    pub cluster_ip: Text<'a>,
    #[serde(rename = "clusterIPs")]
    pub cluster_ips: List<Text<'a>>,
    pub ip_families: List<Text<'a>>,
    pub ip_family_policy: Text<'a>,
    #[serde(rename = "externalIPs")]
    pub external_ips: List<Text<'a>>,
    pub ports: List<ServicePort<'a>>,
    pub selector: Lazy<'a, TextMap<'a>>,
    pub external_traffic_policy: Text<'a>,
    pub health_check_node_port: Option<i32>,
    pub load_balancer_class: Option<Text<'a>>,
    pub allocate_load_balancer_node_ports: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct ServicePort<'a> {
    pub name: Text<'a>,
    protocol: Text<'a>,
    pub app_protocol: Text<'a>,
    pub port: i32,
    pub target_port: Lazy<'a, IntOrString>,
    node_port: Option<i32>,
}

impl ServiceSpec<'_> {
    pub fn service_type(&self) -> &str {
        self.r#type.non_empty().unwrap_or("ClusterIP")
    }

    pub fn is_load_balancer(&self) -> bool {
        self.r#type == "LoadBalancer"
    }

    pub fn has_address(&self) -> bool {
        self.r#type != "ExternalName"
    }

    pub fn is_headless(&self) -> bool {
        self.cluster_ip == HEADLESS
    }

    pub fn allocates_node_ports(&self) -> bool {
        self.r#type == "NodePort" || (self.is_load_balancer() && self.allocate_load_balancer_node_ports != Some(false))
    }

    pub fn needs_health_check_port(&self) -> bool {
        self.is_load_balancer() && self.external_traffic_policy == "Local"
    }

    pub fn health_check_port(&self) -> Option<i32> {
        self.health_check_node_port.filter(|port| *port != 0)
    }
}

impl ServicePort<'_> {
    pub fn protocol(&self) -> &str {
        self.protocol.non_empty().unwrap_or("TCP")
    }

    pub fn node_port(&self) -> Option<i32> {
        self.node_port.filter(|port| *port != 0)
    }
}
