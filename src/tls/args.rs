use std::path::PathBuf;

use time::Duration;

use super::Error;
use super::rotation::Schedule;
use crate::text::parse_duration;

const HEADING: &str = "Certificates";

#[derive(Clone, Debug, clap::Args)]
#[group(id = "tls")]
pub(crate) struct Args {
    /// PEM certificate chain to serve; reloaded when its content changes
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = HEADING)]
    pub(crate) tls_cert: Option<PathBuf>,

    /// PEM private key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = HEADING)]
    pub(crate) tls_key: Option<PathBuf>,

    /// Accept only callers whose client certificate one of these PEM CAs signed
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    pub(crate) client_ca: Option<PathBuf>,

    /// Issue and rotate certificates in this Secret, shared by all replicas
    #[arg(long, value_name = "NAME", conflicts_with = "tls_cert", help_heading = HEADING)]
    pub(crate) tls_secret: Option<String>,

    /// With --tls-secret: the Service that the API server calls
    #[arg(long, value_name = "NAME", default_value = "rollguard", help_heading = HEADING)]
    pub(super) service: String,

    /// With --tls-secret: the two webhook configurations whose caBundle is kept current
    #[arg(long, value_name = "NAME", default_value = "rollguard", help_heading = HEADING)]
    pub(super) registration: String,

    /// With --tls-secret: how long a serving certificate is valid
    #[arg(long, value_name = "DURATION", default_value = "2160h", value_parser = duration, help_heading = HEADING)]
    cert_lifetime: Duration,

    /// With --tls-secret: how long a CA is valid
    #[arg(long, value_name = "DURATION", default_value = "17520h", value_parser = duration, help_heading = HEADING)]
    ca_lifetime: Duration,

    /// With --tls-secret: how long both CAs are trusted before, and again after, a switch
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration, help_heading = HEADING)]
    ca_overlap: Duration,
}

impl Args {
    pub(super) fn schedule(&self) -> Result<Schedule, Error> {
        if self.cert_lifetime < Duration::seconds(10) {
            return Err(Error::Flags("--cert-lifetime must be at least 10s"));
        }
        if self.ca_lifetime < self.cert_lifetime {
            return Err(Error::Flags("--ca-lifetime must be at least --cert-lifetime"));
        }
        // Both overlaps must fit in the last third of the CA's life.
        if self.ca_lifetime < self.ca_overlap * 6 {
            return Err(Error::Flags("--ca-lifetime must be at least six times --ca-overlap"));
        }
        Ok(Schedule { leaf: self.cert_lifetime, ca: self.ca_lifetime, overlap: self.ca_overlap })
    }
}

/// These flags take Go's durations, whose terms may come in any order and with any fractions, as in `.5h1h`. So each
/// term is parsed on its own.
fn duration(text: &str) -> Result<Duration, String> {
    let mut terms =
        text.trim_start_matches('+').as_bytes().chunk_by(|a, b| b.is_ascii_alphabetic() || !a.is_ascii_alphabetic());
    let sum = terms.try_fold(std::time::Duration::ZERO, |sum, term| {
        sum.checked_add(parse_duration(&format!("0{}", str::from_utf8(term).ok()?))?)
    });
    sum.and_then(|sum| Duration::try_from(sum).ok())
        .filter(|parsed| (Duration::SECOND..=Duration::days(36_500)).contains(parsed))
        .ok_or_else(|| "expected a duration from 1s to 876000h, such as 90s, 5m or 2160h".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_takes_any_duration_that_go_would() {
        for text in ["90m", "1h30m", "30m1h", "+.5h1h", "0.5h60m", "5399.5s500ms"] {
            assert_eq!(duration(text), Ok(Duration::minutes(90)), "{text}");
        }
        assert_eq!(duration("876000h"), Ok(Duration::days(36_500)));
        for text in ["", "0", "h", "30", "-1h", "1h-1m", "1d", "876001h"] {
            assert!(duration(text).is_err_and(|error| error.starts_with("expected a duration")), "{text}");
        }
    }
}
