//! `rollguard explain`.

use clap::builder::PossibleValuesParser;

use super::{Exit, print};
use crate::api::names::SKIP;
use crate::rules::glossary::{GLOSSARY, meaning};
use crate::rules::{RULES, Rule};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  rollguard explain\n  rollguard explain claim-metadata")]
pub(super) struct Args {
    /// The name in brackets at the end of a warning or a denial
    #[arg(value_parser = PossibleValuesParser::new(names()), hide_possible_values = true)]
    rule: Option<String>,
}

fn names() -> impl Iterator<Item = &'static str> {
    RULES.iter().map(|rule| rule.name).chain(GLOSSARY.map(|(name, _)| name))
}

impl Args {
    pub fn run(self) -> Exit {
        let Some(name) = &self.rule else {
            let width = RULES.iter().map(|rule| rule.name.len()).max().unwrap_or(0);
            let rows = RULES.iter().map(|rule| format!("{:width$}  {}\n", rule.name, rule.summary()));
            return print(&rows.collect::<String>());
        };
        match Rule::named(name) {
            Some(rule) => print(rule.page),
            None => print(&format!(
                "# {name}\n\n{}\n\nThis is a finding of `check` or `audit`, not of the webhook, and has no mode.\n\
                 Where it is meant, name it in the object's annotation {SKIP}.\n",
                meaning(name).unwrap_or_default()
            )),
        }
    }
}
