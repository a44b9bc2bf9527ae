//! The pod's own IP, which is where the kubelet sends a probe that names no host.

use std::{
    env,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket},
};

/// These addresses are reserved for documentation, so normally only a default route leads to them.
const ELSEWHERE_V4: IpAddr = IpAddr::V4(Ipv4Addr::new(203, 0, 113, 1));
const ELSEWHERE_V6: IpAddr = IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0xffff, 0xffff, 0, 0, 0, 1));

pub(super) fn find() -> IpAddr {
    // A name is not looked up, since the original probe did not depend on DNS.
    let api_server = env::var("KUBERNETES_SERVICE_HOST").ok().and_then(|host| host.parse().ok());
    choose(api_server, source_towards)
}

/// The route to the API server comes first, because its address has the cluster's primary family, as the pod's IP does.
fn choose(api_server: Option<IpAddr>, source_towards: impl Fn(IpAddr) -> Option<IpAddr>) -> IpAddr {
    let source_towards = |target| source_towards(target).filter(|source| !is_link_local(source));
    let source = api_server.and_then(source_towards);
    let elsewhere = match api_server {
        Some(IpAddr::V6(_)) => [ELSEWHERE_V6, ELSEWHERE_V4],
        _ => [ELSEWHERE_V4, ELSEWHERE_V6],
    };
    // Under hostNetwork the API server's address can be a local one: IPVS binds every Service's address on the node,
    // and some nodes run a proxy on loopback. Such an address is its own source, and need not be the node's IP.
    (source.filter(|&source| Some(source) != api_server))
        .or_else(|| elsewhere.into_iter().find_map(source_towards))
        .or(source)
        // Most servers listen on every address, so this is better than a leader that is never ready.
        .unwrap_or(Ipv4Addr::LOCALHOST.into())
}

/// Connecting a UDP socket only looks up a route. It sends nothing.
fn source_towards(target: IpAddr) -> Option<IpAddr> {
    let any: IpAddr = if target.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).ok()?;
    socket.connect((target, 443)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

/// Some IPv6 clusters give each pod a link-local IPv4 address for its way out.
fn is_link_local(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_route_gives_the_address() {
        // The sources are those towards the API server, of the IPv4 default route and of the IPv6 one.
        for (case, api_server, sources, expected) in [
            ("two networks", "10.96.0.1", ["10.1.0.5", "10.2.0.5", "fd01::5"], "10.1.0.5"),
            ("IPv6 first", "fd96::1", ["fd01::5", "10.1.0.5", "fd01::5"], "fd01::5"),
            ("IPVS", "10.96.0.1", ["10.96.0.1", "10.0.0.7", ""], "10.0.0.7"),
            ("IPVS with IPv6 first", "fd96::1", ["fd96::1", "10.0.0.7", "fd00::7"], "fd00::7"),
            ("a proxy on loopback", "127.0.0.1", ["127.0.0.1", "10.0.0.7", ""], "10.0.0.7"),
            ("the API server's own node", "10.0.0.7", ["10.0.0.7", "", ""], "10.0.0.7"),
            ("no address", "", ["", "10.1.0.5", "fd01::5"], "10.1.0.5"),
            ("link-local IPv4", "", ["", "169.254.172.2", "fd01::5"], "fd01::5"),
            ("no route", "10.96.0.1", ["", "", ""], "127.0.0.1"),
        ] {
            let source_towards = |target| match target {
                ELSEWHERE_V4 => sources[1].parse().ok(),
                ELSEWHERE_V6 => sources[2].parse().ok(),
                _ => sources[0].parse().ok(),
            };
            assert_eq!(choose(api_server.parse().ok(), source_towards).to_string(), expected, "{case}");
        }
    }
}
