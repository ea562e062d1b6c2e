//! The settings as they are written, with their defaults.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::Config;
use super::defences::{
    Consistency, Expiry, FalsePositives, MaxRows, OnChange, PerSecond, RateLimit, Rule, Schedule,
    Warm,
};
use super::engine::Engine;
use super::queries::Query;
use super::values::{Address, Connections, Fraction, Interval, Listen, Password, Size, Span, Ttl};
use crate::cache::{self, Policy};
use crate::database::{self, Location};
use crate::schema::{Definition, QUERY_PREFIX, QueryDefinition};
use crate::{access, http, server};

const MIN_MEMORY_BYTES: usize = 64 * 1024;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    http: Http,
    database: Database,
    cache: Cache,
    engine: Engine,
    resp: Option<Resp>,
    resources: BTreeMap<String, Resource>,
    queries: BTreeMap<String, Query>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section, [http]")]
struct Http {
    listen: Listen,
    max_body: Size,
    max_rows: MaxRows,
    engine: bool,
    rate_limit: Option<RateLimit>,
}

impl Default for Http {
    fn default() -> Self {
        Self {
            listen: Listen(SocketAddr::from((Ipv4Addr::LOCALHOST, 8080))),
            max_body: Size(16 << 20),
            max_rows: MaxRows(1000),
            engine: false,
            rate_limit: None,
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section, [database], with `url` in it")]
pub struct Database {
    url: Option<String>,
    max_connections: Connections,
    max_queries_per_second: Option<PerSecond>,
    query_timeout: Interval,
    poll_interval: Interval,
}

impl Default for Database {
    fn default() -> Self {
        Self {
            url: None,
            max_connections: Connections(10),
            max_queries_per_second: None,
            query_timeout: Interval(Duration::from_secs(5)),
            poll_interval: Interval(Duration::from_millis(5)),
        }
    }
}

impl Database {
    pub fn into_options(self, location: Location) -> database::Options {
        database::Options {
            location,
            max_connections: self.max_connections.0,
            max_queries_per_second: self.max_queries_per_second.map(|it| it.0),
            query_timeout: self.query_timeout.0,
            poll_interval: self.poll_interval.0,
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section, [cache]")]
struct Cache {
    memory: Size,
    enabled: bool,
    ttl: Ttl,
    ttl_jitter: Fraction,
    expiry: Expiry,
    on_change: OnChange,
    null_ttl: Span,
    bloom: bool,
    bloom_false_positives: FalsePositives,
    consistency: Consistency,
    max_staleness: Interval,
    stale_if_error: Span,
}

impl Default for Cache {
    fn default() -> Self {
        Self {
            memory: Size(256 << 20),
            enabled: true,
            ttl: Ttl(Some(Duration::from_secs(600))),
            ttl_jitter: Fraction(0.2),
            expiry: Expiry(cache::Expiry::Logical),
            on_change: OnChange(cache::OnChange::Drop),
            null_ttl: Span(Duration::from_secs(30)),
            bloom: true,
            bloom_false_positives: FalsePositives(0.0001),
            consistency: Consistency(cache::Consistency::Bounded),
            max_staleness: Interval(Duration::from_secs(1)),
            stale_if_error: Span(Duration::from_secs(300)),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section, [resp]")]
struct Resp {
    listen: Option<Address>,
    password: Option<Password>,
}

impl Resp {
    fn into_options(
        self,
        mut settings: server::Settings,
    ) -> Result<server::Options, (&'static str, String)> {
        let listen = self.listen.map_or(SocketAddr::from((Ipv4Addr::LOCALHOST, 6380)), |it| it.0);
        settings.password = self.password.map(|it| it.0).or(settings.password);
        if settings.password.is_none() && !listen.ip().to_canonical().is_loopback() {
            let problem = "without `resp.password`, the address must be a loopback one, such as \"127.0.0.1:6380\"";
            return Err(("resp.listen", problem.to_owned()));
        }
        Ok(server::Options { listen: Some(listen), settings })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section, such as [resources.products]")]
pub struct Resource {
    #[serde(skip)]
    pub query: Option<QueryDefinition>,
    pub table: Option<String>,
    pub writable: bool,
    pub key: Option<Vec<String>>,
    pub columns: Option<Vec<String>>,
    #[serde(rename = "where")]
    pub condition: Option<String>,
    pub validate: BTreeMap<String, Rule>,
    pub rate_limit: Option<RateLimit>,
    pub warm: Option<Warm>,
    pub refresh: Option<Schedule>,
    // The rest override [cache].
    pub enabled: Option<bool>,
    pub ttl: Option<Ttl>,
    pub ttl_jitter: Option<Fraction>,
    pub expiry: Option<Expiry>,
    pub on_change: Option<OnChange>,
    pub null_ttl: Option<Span>,
    pub bloom: Option<bool>,
    pub bloom_false_positives: Option<FalsePositives>,
    pub consistency: Option<Consistency>,
    pub max_staleness: Option<Interval>,
    pub stale_if_error: Option<Span>,
}

impl Resource {
    fn resolve(self, name: String, defaults: &Cache) -> (Definition, Policy) {
        let definition = Definition {
            table: self.table.unwrap_or_else(|| name.clone()),
            name,
            writable: self.writable,
            key: self.key,
            columns: self.columns,
            condition: self.condition,
            query: self.query,
            rules: self.validate.into_iter().map(|(column, rule)| (column, rule.0)).collect(),
            warm: self.warm.map(|it| it.0),
        };
        let false_positives =
            self.bloom_false_positives.as_ref().unwrap_or(&defaults.bloom_false_positives);
        let policy = Policy {
            enabled: self.enabled.unwrap_or(defaults.enabled),
            ttl: self.ttl.as_ref().unwrap_or(&defaults.ttl).0,
            ttl_jitter: self.ttl_jitter.as_ref().unwrap_or(&defaults.ttl_jitter).0,
            expiry: self.expiry.as_ref().unwrap_or(&defaults.expiry).0,
            on_change: self.on_change.as_ref().unwrap_or(&defaults.on_change).0,
            null_ttl: self.null_ttl.as_ref().unwrap_or(&defaults.null_ttl).0,
            bloom: self.bloom.unwrap_or(defaults.bloom).then_some(false_positives.0),
            consistency: self.consistency.as_ref().unwrap_or(&defaults.consistency).0,
            max_staleness: self.max_staleness.as_ref().unwrap_or(&defaults.max_staleness).0,
            stale_if_error: self.stale_if_error.as_ref().unwrap_or(&defaults.stale_if_error).0,
            refresh: self.refresh.map(|it| it.0),
        };
        (definition, policy)
    }
}

impl Settings {
    /// Paths start at `directory`. An error is a setting and what is wrong with it.
    pub fn into_config(mut self, directory: &Path) -> Result<Config, (&'static str, String)> {
        let url = self.database.url.as_deref().ok_or_else(|| {
            "it is required; set it under [database], or as LEVEE_DATABASE__URL".to_owned()
        });
        let location = url.and_then(|url| Location::parse(url, directory));
        let location = location.map_err(|problem| ("database.url", problem))?;
        if self.cache.memory.0 < MIN_MEMORY_BYTES {
            let problem = "expected at least \"64kb\"; to cache nothing, set `enabled = false`";
            return Err(("cache.memory", problem.to_owned()));
        }
        if self.resources.keys().any(|name| format!("{name}/").starts_with(QUERY_PREFIX)) {
            let problem =
                "/v1/rpc is for named queries; name the resource otherwise, and set `table`";
            return Err(("resources.rpc", problem.to_owned()));
        }
        let queries =
            self.queries.into_iter().map(|(name, it)| (format!("{QUERY_PREFIX}{name}"), it.0));
        self.resources.extend(queries);
        if self.resources.len() > cache::MAX_RESOURCES {
            return Err(("resources", format!("there can be at most {}", cache::MAX_RESOURCES)));
        }
        let resolve = |(name, resource): (String, Resource)| resource.resolve(name, &self.cache);
        let (mut settings, directory) = (self.engine.settings, directory.join(self.engine.dir));
        // By way of ".", since an empty path names no directory.
        settings.persistence.paths.directory = std::path::absolute(Path::new(".").join(&directory))
            .unwrap_or_else(|_| directory.clone());
        Ok(Config {
            server: match self.resp {
                Some(resp) => resp.into_options(settings)?,
                None => server::Options { listen: None, settings },
            },
            http: http::Options {
                listen: self.http.listen.0,
                max_body_bytes: self.http.max_body.0,
                max_rows: self.http.max_rows.0,
                opens_engine: self.http.engine,
            },
            access: access::Options {
                rate_limit: self.http.rate_limit.map(Into::into),
                resource_rate_limits: self
                    .resources
                    .values()
                    .map(|it| it.rate_limit.clone().map(Into::into))
                    .collect(),
            },
            database: self.database.into_options(location),
            cache: cache::Options {
                memory_bytes: self.cache.memory.0,
                max_rows: self.http.max_rows.0,
                directory,
                resources: self.resources.into_iter().map(resolve).collect(),
            },
        })
    }
}
