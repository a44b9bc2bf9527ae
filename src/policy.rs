//! The cluster-wide policy: each rule's mode, who may relax it, and who is exempt.
//!
//! A [`Policy`] is the parsed `--config` file, which may give a namespace a mode of its own. A namespace's label and an
//! object's skip annotation can only lower the mode of a rule that is not locked. [`Relaxed`] gives the mode that results
//! for one object.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::api::names;
use crate::api::remedy::Remedy;
use crate::json::{List, Text};
use crate::rules::{Control, Mode, Rule, remedies};
use crate::snapshot::Cluster;
use crate::text::shortened;

const SYSTEM_NAMESPACES: [&str; 3] = ["kube-system", "kube-public", "kube-node-lease"];

/// The `--config` file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Policy {
    mode: Mode,
    #[serde(deserialize_with = "or_default")]
    namespaces: HashMap<NamespaceName, Mode>,
    #[serde(deserialize_with = "or_default")]
    rules: HashMap<RuleName, Setting>,
    #[serde(deserialize_with = "or_default")]
    exempt: Exempt,
    #[serde(deserialize_with = "or_default")]
    remedies: Vec<Remedy>,
    #[serde(skip)]
    judges_system_namespaces: bool,
}

/// The `userInfo` of an admission request.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct Sender<'a> {
    pub username: Text<'a>,
    pub groups: List<Text<'a>>,
    /// The name that the client gives itself in the request's options, such as `helm`.
    #[serde(skip)]
    pub field_manager: Text<'a>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Exempt {
    #[serde(deserialize_with = "or_default")]
    users: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    groups: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    namespaces: Vec<String>,
}

/// One rule's entry under `rules`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Setting {
    mode: Option<Mode>,
    /// Neither the namespace label nor the skip annotation may relax the rule.
    locked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct RuleName(&'static str);

/// A key under `namespaces`. A pattern such as `team-*` is refused, since it would match nothing in silence.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
struct NamespaceName(String);

/// The policy for one object, after its namespace's label and its own skip annotation have been applied.
pub(crate) struct Relaxed<'p> {
    policy: &'p Policy,
    /// The namespace's entry under `namespaces`.
    granted: Option<Mode>,
    labelled: Mode,
    skipped: Option<&'p str>,
}

impl Policy {
    /// An empty text is the default policy. An error names the line and the key.
    pub fn parse(yaml: &str) -> Result<Self, String> {
        let parsed =
            serde_saphyr::from_str_with_options::<Option<Self>>(yaml, serde_saphyr::options! { with_snippet: false });
        parsed.map(Option::unwrap_or_default).map_err(|error| {
            let line =
                error.location().and_then(|at| yaml.lines().nth(usize::try_from(at.line()).ok()?.checked_sub(1)?));
            line.map_or_else(|| error.to_string(), |line| format!("{error}: `{}`", shortened(line.trim(), 80)))
        })
    }

    /// Every rule enforced in every namespace. `check` learns from it what the API server refuses in an exempt one.
    pub fn exempting_nothing() -> Self {
        Self { judges_system_namespaces: true, ..Self::default() }
    }

    /// Adds `namespace`, if there is one, to the exempt namespaces.
    pub fn exempting(mut self, namespace: Option<&str>) -> Self {
        self.exempt.namespaces.extend(namespace.map(str::to_owned));
        self
    }

    /// The remedies that are on.
    pub fn remedies(&self) -> &[Remedy] {
        &self.remedies
    }

    pub fn exempts_namespace(&self, namespace: &str) -> bool {
        (SYSTEM_NAMESPACES.contains(&namespace) && !self.judges_system_namespaces)
            || self.exempt.namespaces.iter().any(|exempt| exempt == namespace)
    }

    /// The mode that the policy gives a namespace. Its label cannot raise this.
    pub fn mode_of(&self, namespace: &str) -> Mode {
        self.namespaces.get(namespace).copied().unwrap_or(self.mode)
    }

    /// Whether the policy or a namespace's label turns off this rule there, or the one that governs it.
    pub fn turns_off(&self, rule: &Rule, namespace: &str, namespace_label: Option<&str>) -> bool {
        self.relaxed_by(namespace, namespace_label, None).mode(rule.governor()) == Mode::Off
    }

    /// Whether a finding that `check` or `audit` makes by itself is silenced, by the object's skip annotation or the
    /// rule's mode. The engine does the same for its own findings.
    pub fn waives(&self, rule: &Rule, cluster: &Cluster, namespace: &str, skip_annotation: Option<&str>) -> bool {
        let label = cluster.namespace_label(namespace, names::MODE);
        rule.is_reported && self.relaxed_by(namespace, label, skip_annotation).mode(rule) == Mode::Off
    }

    pub(crate) fn exempts(&self, namespace: &str, sender: &Sender<'_>) -> bool {
        self.exempts_namespace(namespace)
            || self.exempt.users.iter().any(|user| sender.username == user.as_str())
            || self.exempt.groups.iter().any(|group| sender.groups.iter().any(|has| *has == group.as_str()))
    }

    pub(crate) fn relaxed_by<'p>(
        &'p self,
        namespace: &str,
        namespace_label: Option<&str>,
        skip_annotation: Option<&'p str>,
    ) -> Relaxed<'p> {
        let labelled = namespace_label.and_then(Mode::parse).unwrap_or_default();
        Relaxed { policy: self, granted: self.namespaces.get(namespace).copied(), labelled, skipped: skip_annotation }
    }
}

impl Relaxed<'_> {
    pub fn mode(&self, rule: &Rule) -> Mode {
        match rule.control {
            Control::Always => Mode::Enforce,
            Control::SkipOnly(_) if self.skips(rule.name) && !self.setting(rule.governor().name).locked => Mode::Off,
            Control::SkipOnly(_) => Mode::Enforce,
            Control::Own => self.own_mode(rule.name, false),
            Control::Under(&Rule { name: parent, .. }) => {
                let locked = self.setting(parent).locked;
                let own = self.own_mode(rule.name, locked);
                // A rule with no mode of its own takes its parent's, even one stricter than the policy's default. With
                // a mode of its own, or when skipped, it can only be more lenient than its parent.
                let follows = self.setting(rule.name).mode.is_none() && (locked || !self.skips(rule.name));
                if follows { self.own_mode(parent, false) } else { own.min(self.own_mode(parent, false)) }
            }
        }
    }

    /// The mode of a remedy's rule, or `None` if the policy does not list the remedy.
    pub fn remedy_mode(&self, remedy: Remedy) -> Option<Mode> {
        self.policy.remedies.contains(&remedy).then(|| self.mode(remedies::rule(remedy)))
    }

    pub fn is_locked(&self, rule: &Rule) -> bool {
        self.setting(rule.name).locked
    }

    fn setting(&self, name: &'static str) -> Setting {
        self.policy.rules.get(&RuleName(name)).copied().unwrap_or_default()
    }

    fn skips(&self, name: &str) -> bool {
        names::rules_in(self.skipped).any(|skipped| skipped == name)
    }

    fn own_mode(&self, name: &'static str, locked_by_parent: bool) -> Mode {
        let setting = self.setting(name);
        let mode = setting.mode.or(self.granted).unwrap_or(self.policy.mode);
        if setting.locked || locked_by_parent {
            mode
        } else if self.skips(name) {
            Mode::Off
        } else {
            mode.min(self.granted.unwrap_or_default()).min(self.labelled)
        }
    }
}

impl Borrow<str> for NamespaceName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for NamespaceName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        match (1..=63).contains(&name.len()) && name.chars().all(is_allowed) {
            true => Ok(Self(name)),
            false => Err(format!("`{}` is not the name of a namespace; list each by name", shortened(&name, 63))),
        }
    }
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl<'de> Deserialize<'de> for RuleName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        match Rule::named(&name) {
            Some(rule) if matches!(rule.control, Control::Always) => {
                Err(de::Error::custom(format!("the rule `{name}` has no mode, since holds depend on it")))
            }
            Some(rule) if matches!(rule.control, Control::SkipOnly(_)) => Err(de::Error::custom(format!(
                "the rule `{name}` has no mode, since only `check` or `audit` runs it; to accept its finding, name it in {}",
                names::SKIP
            ))),
            Some(rule) => Ok(Self(rule.name)),
            None => Err(de::Error::custom(format!("unknown rule `{name}`; `rollguard explain` lists them"))),
        }
    }
}

impl<'de> Deserialize<'de> for Mode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer
            .deserialize_any(SettingVisitor { allows_map: false })
            .map(|setting| setting.mode.unwrap_or_default())
    }
}

impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SettingVisitor { allows_map: true })
    }
}

struct SettingVisitor {
    allows_map: bool,
}

impl<'de> Visitor<'de> for SettingVisitor {
    type Value = Setting;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.allows_map {
            "enforce, warn, off, or a map of mode and locked"
        } else {
            "a mode: enforce, warn or off"
        })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Setting, E> {
        let mode = Mode::parse(text).ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))?;
        Ok(Setting { mode: Some(mode), locked: false })
    }

    /// YAML 1.1, and so Helm, reads a bare `off` as false.
    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Setting, E> {
        if value { Err(E::invalid_value(de::Unexpected::Bool(value), &self)) } else { self.visit_str("off") }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Setting, A::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Fields {
            mode: Option<Mode>,
            locked: bool,
        }
        if !self.allows_map {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        let Fields { mode, locked } = Fields::deserialize(de::value::MapAccessDeserializer::new(map))?;
        Ok(Setting { mode, locked })
    }
}
