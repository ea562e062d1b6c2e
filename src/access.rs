//! Which requests are served: those that are meant for this machine, at a rate for each client.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use moka::policy::EvictionPolicy;

use crate::clock::Moment;
use crate::pace::{Pace, Rate};

/// Beyond this many pairs of client and limit, the longest idle are forgotten.
const MAX_CLIENTS: u64 = 100_000;
const LONGEST_MEMORY: Duration = Duration::from_hours(366 * 24);

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub rate_limit: Option<Rate>,
    /// By resource number: a limit that stands in for the other, with a count of its own.
    pub resource_rate_limits: Vec<Option<Rate>>,
}

pub struct Limiter {
    options: Options,
    /// By client, and by resource if it has its own limit.
    paces: moka::sync::Cache<(IpAddr, Option<usize>), Arc<Pace>, ahash::RandomState>,
}

impl Limiter {
    pub fn new(options: &Options) -> Self {
        let rates = options.resource_rate_limits.iter().chain([&options.rate_limit]).flatten();
        // A client that has been quiet for this long is as good as new.
        let memory = rates.map(|rate| rate.recovery()).fold(Duration::from_secs(60), Duration::max);
        let paces = moka::sync::Cache::builder()
            .max_capacity(MAX_CLIENTS)
            .eviction_policy(EvictionPolicy::lru())
            .time_to_idle(memory.min(LONGEST_MEMORY))
            .build_with_hasher(ahash::RandomState::new());
        Self { options: options.clone(), paces }
    }

    /// Counts a request, or says how long the client must wait before one would be served.
    pub fn admit(
        &self,
        client: IpAddr,
        resource: Option<usize>,
        now: Moment,
    ) -> Result<(), Duration> {
        let own = resource.and_then(|number| self.options.resource_rate_limits[number]);
        let Some(rate) = own.or(self.options.rate_limit) else {
            return Ok(());
        };
        let key = (client, own.and(resource));
        let pace = self.paces.get_with(key, || Arc::new(Pace::new(rate)));
        pace.take(1, now, Duration::ZERO).map(drop)
    }
}

/// Whether a Host header cannot be a web site's name, which its owner could point at loopback.
pub fn is_local_host(host: &[u8]) -> bool {
    // The usual case, without parsing.
    let port = host.strip_prefix(b"127.0.0.1:");
    port.is_some_and(|port| port.iter().all(u8::is_ascii_digit))
        || name_in(host).is_some_and(|name| is_loopback(name) || !name.contains(['.', ':']))
}

pub fn is_local_origin(origin: &[u8]) -> bool {
    let host = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
    host.and_then(name_in).is_some_and(is_loopback)
}

/// `host:port` or `[host]:port` without its port and brackets.
fn name_in(host: &[u8]) -> Option<&str> {
    let host = str::from_utf8(host).ok()?;
    let name = host.trim_end_matches(|it: char| it.is_ascii_digit()).strip_suffix(':');
    Some(name.unwrap_or(host).trim_matches(['[', ']']))
}

fn is_loopback(name: &str) -> bool {
    let last_label = name.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    last_label.eq_ignore_ascii_case("localhost")
        || name.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
}
