//! `levee check`: does each resource fit its table, can it be read, and is it watched?

use anyhow::ensure;

use crate::cache::Policy;
use crate::config::Config;
use crate::database::Admin;
use crate::http::path_pattern;
use crate::schema::{KeyError, NamedQuery, Parameter, Resource};

pub async fn run(config: &Config) -> anyhow::Result<()> {
    let mut admin = Admin::connect(&config.database).await?;
    say!("Connected to {}.", config.database.location);
    let mut failures = Vec::new();
    for (definition, policy) in &config.cache.resources {
        let name = &definition.name;
        let usable = match admin.resource(definition).await? {
            Ok(resource) => match admin.try_access(&resource).await {
                Ok(()) => Ok(resource),
                Err(refusal) => Err(refusal.to_string()),
            },
            Err(misfit) => Err(misfit.to_string()),
        };
        let resource = match usable {
            Ok(resource) => resource,
            Err(problem) => {
                say!("failed   {name}: {problem}");
                failures.push(format!("resource \"{name}\": {problem}"));
                continue;
            }
        };
        if let Some(query) = &resource.query {
            report_query(&resource, query, policy);
            continue;
        }
        let access = if resource.writable { "read and write" } else { "read only" };
        say!("ok       {name}: {}, {access}", path_pattern(&resource));
        if resource.key.is_empty() {
            say!(
                "warning  {name}: {}; it serves lists only, unless you set `key`",
                KeyError::Keyless
            );
        }
        if let Err(reason) = resource.watched() {
            let bound = humantime::format_duration(policy.max_staleness);
            say!("warning  {name}: not watched, so cached for {bound} only: {reason}");
        } else if !resource.has_canonical_keys() {
            say!(
                "warning  {name}: its key has many spellings, so it has no Bloom filter, and \
                 any change drops all its cached rows"
            );
        }
        for column in resource.worth_logging() {
            if resource.watched().is_ok() && !resource.is_logged(column) {
                say!(
                    "warning  {name}: the change log does not record \"{}\", so any change drops \
                     the lists that filter on it; run `levee watch install`",
                    column.name
                );
            }
        }
    }
    if config.cache.resources.is_empty() {
        say!("warning  the configuration names no resource, so no table is exposed");
    }
    let (interval, bound) = (config.database.poll_interval, config.cache.least_staleness());
    if interval > bound / 2 {
        say!(
            "warning  `poll_interval` is over half of `max_staleness`, so cached rows will \
             often age out"
        );
    }
    admin.close().await;
    ensure!(failures.is_empty(), "{}", failures.join("\n       "));
    Ok(())
}

fn report_query(resource: &Resource, query: &NamedQuery, policy: &Policy) {
    let typed =
        |it: &Parameter| format!("{} {}", it.column.name, it.column.sql_type.to_lowercase());
    let parameters =
        Vec::from_iter(query.parameters.iter().map(|it| typed(it).trim_end().to_owned()));
    let (name, access) = (&resource.name, if resource.writable { "writes" } else { "read only" });
    say!("ok       {name}: {}({}), {access}", path_pattern(resource), parameters.join(", "));
    if let Some(reason) = resource.watched().err().filter(|_| !resource.writable) {
        let bound = humantime::format_duration(policy.max_staleness);
        say!("warning  {name}: cached for {bound} only: {reason}");
    }
}
