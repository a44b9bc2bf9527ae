//! The hosts that kubectl reaches without the environment's proxy.
//!
//! The matchers of hyper-util and kube differ from Go's. The first knows no ports and does not apply `*` to an address.
//! The second does not match a name's subdomains, and fails on a trailing comma.

use std::net::IpAddr;

use ipnet::IpNet;

/// Whether `host` is loopback or is in `list`, the value of `NO_PROXY`. An entry that makes no sense matches nothing.
pub(super) fn exempts(list: &str, host: &str, port: u16) -> bool {
    let (list, host) = (list.to_ascii_lowercase(), host.to_ascii_lowercase());
    let address = address(&host);
    let matches = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let (name, only_port) = split_port(entry);
        let is_host = address.map_or_else(|| is_in_domain(&host, name), |own| self::address(name) == Some(own));
        entry == "*" || (is_host && only_port.is_none_or(|only| only.parse() == Ok(port)))
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || list.split(',').map(str::trim).any(matches)
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
}

fn split_port(entry: &str) -> (&str, Option<&str>) {
    match entry.rsplit_once(':') {
        Some((name, port)) if address(entry).is_none() => (name, Some(port)),
        _ => (entry, None),
    }
}

/// `a.example` covers itself and its subdomains. `.a.example` and `*.a.example` cover only the subdomains.
fn is_in_domain(host: &str, name: &str) -> bool {
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_match_as_they_do_for_kubectl() {
        for (host, exempting, others) in [
            (
                "api.Corp.example",
                "* api.corp.example CORP.example .corp.example *.corp.example corp.example:6443 ,a,,.example, a/b,*",
                ", .api.corp.example orp.example corp.example:443 *corp.example 10.0.0.0/8 :6443",
            ),
            ("10.1.2.3", "* 10.1.2.3 10.0.0.0/8 10.9.9.9/8 10.1.2.3:6443", "10.1.2.4 10.2.0.0/16 10.1.2.3:443 .3 ::/0"),
            ("[fd00::1]", "* fd00::1 fd00:0::1 fd00::/8 [fd00::1]:6443", "fd00::2 [fd00::1]:443 0.0.0.0/0"),
        ] {
            for list in exempting.split(' ') {
                assert!(exempts(list, host, 6443), "{list} should exempt {host}");
            }
            for list in others.split(' ') {
                assert!(!exempts(list, host, 6443), "{list} should not exempt {host}");
            }
        }
        assert!(exempts("a.example , b.example", "b.example", 443));
    }

    #[test]
    fn loopback_needs_no_entry() {
        for host in ["localhost", "127.0.0.1", "127.8.9.1", "[::1]", "[::ffff:127.0.0.1]"] {
            assert!(exempts("", host, 6443), "{host}");
        }
        assert!(!exempts("", "localhost.example", 6443));
    }
}
