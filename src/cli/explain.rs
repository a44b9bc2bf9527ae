//! `rollguard explain`.

use clap::builder::PossibleValuesParser;

use super::{Exit, print};
use crate::rules::{RULES, Rule};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  rollguard explain\n  rollguard explain claim-metadata")]
pub(super) struct Args {
    /// The name in brackets at the end of a warning or a denial
    #[arg(value_parser = PossibleValuesParser::new(RULES.iter().map(|rule| rule.name)), hide_possible_values = true)]
    rule: Option<String>,
}

impl Args {
    pub fn run(self) -> Exit {
        if let Some(rule) = self.rule.as_deref().and_then(Rule::named) {
            return print(rule.page);
        }
        let width = Rule::of_admission().map(|rule| rule.name.len()).max().unwrap_or(0);
        let rows = Rule::of_admission().map(|rule| format!("{:width$}  {}\n", rule.name, rule.summary()));
        print(&rows.collect::<String>())
    }
}
