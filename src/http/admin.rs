//! /admin: warm-up, its jobs, and the manual flush.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use bytes::Bytes;
use http::header::LOCATION;
use http::{StatusCode, Uri};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Service;
use super::problem::Problem;
use crate::cache::{CachedResource, Job, Progress, Wanted, WarmUp};
use crate::query::Filter;
use crate::schema::{
    Key, KeyError, QUERY_PREFIX, Resource, Selection, WriteError, scalar_text,
    without_byte_order_mark,
};

pub const JOBS: &str = "/admin/jobs/";

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "an object, such as {\"resource\": \"products\"}")]
pub struct WarmRequest {
    pub resource: String,
    /// Each a string or a number, or an array of them if the key has several columns.
    pub keys: Option<Vec<Box<RawValue>>>,
    pub filter: Option<String>,
    pub order: Option<String>,
    pub limit: Option<u64>,
    pub pin: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object, such as {\"resource\": \"products\"}")]
struct InvalidateRequest {
    resource: String,
    keys: Option<Vec<Box<RawValue>>>,
}

pub async fn warm(
    State(service): State<Arc<Service>>,
    body: Bytes,
) -> Result<impl IntoResponse, Problem> {
    let request: WarmRequest = parse(&body)?;
    let served = named(&service, &request.resource)?;
    let resource = served.resource();
    check_warmable(&served, &request)?;
    let selection = Selection::new(request.filter, request.order.as_deref(), request.limit)
        .map_err(malformed)?;
    Filter::parse(resource, selection.filter.as_deref().unwrap_or_default())?;
    if let Some(column) = selection.unknown_column(&resource.columns) {
        return Err(
            Problem::from(WriteError::UnknownColumn(column.to_owned())).details("order".to_owned())
        );
    }
    let rows = match request.keys {
        None => Wanted::Selection(selection),
        Some(keys) if selection == Selection::default() => {
            Wanted::Keys(parse_keys(resource, &keys)?)
        }
        Some(_) => return Err(malformed("give either `keys`, or `filter`, `order` and `limit`")),
    };
    let job = service.cache.warm(WarmUp {
        resource: served.number(),
        rows,
        pin: request.pin,
        repair: false,
    });
    let job =
        job.map_err(|error| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too_many_jobs", error))?;
    let progress = job.progress();
    Ok((StatusCode::ACCEPTED, [(LOCATION, format!("{JOBS}{}", progress.id))], Json(progress)))
}

pub async fn invalidate(
    State(service): State<Arc<Service>>,
    body: Bytes,
) -> Result<StatusCode, Problem> {
    let request: InvalidateRequest = parse(&body)?;
    let served = named(&service, &request.resource)?;
    served.forget(request.keys.map(|keys| parse_keys(served.resource(), &keys)).transpose()?);
    service.cache.forget_dependents(&served);
    Ok(StatusCode::NO_CONTENT)
}

pub async fn list_jobs(State(service): State<Arc<Service>>) -> Json<Vec<Progress>> {
    Json(service.cache.jobs().list())
}

pub async fn show_job(
    State(service): State<Arc<Service>>,
    uri: Uri,
) -> Result<Json<Progress>, Problem> {
    Ok(Json(job_at(&service, &uri)?.progress()))
}

pub async fn cancel_job(
    State(service): State<Arc<Service>>,
    uri: Uri,
) -> Result<Json<Progress>, Problem> {
    let job = job_at(&service, &uri)?;
    job.cancel();
    Ok(Json(job.progress()))
}

/// A query needs no prefix here, unless a resource has its name.
fn named(service: &Service, name: &str) -> Result<Arc<CachedResource>, Problem> {
    let query = format!("{QUERY_PREFIX}{name}");
    let exists = |name: &&str| service.cache.number_of(name.as_bytes()).is_some();
    service.served([name, &query].into_iter().find(exists).unwrap_or(name).as_bytes())
}

fn check_warmable(served: &CachedResource, request: &WarmRequest) -> Result<(), Problem> {
    let WarmRequest { keys, filter, order, limit, pin, .. } = request;
    let chooses_rows =
        keys.is_some() || filter.is_some() || order.is_some() || limit.is_some() || pin.is_some();
    match (served.resource(), &served.resource().query) {
        (resource, None) if resource.key.is_empty() => Err(KeyError::Keyless.into()),
        (resource, _) if !served.is_enabled() || resource.is_write_query() => {
            let message = "it has `enabled = false`, or writes, so it has no cache to warm";
            Err(Problem::new(StatusCode::CONFLICT, "cache_disabled", message))
        }
        (_, Some(query)) if chooses_rows || query.calls_to_warm().is_empty() => Err(malformed(
            "a query is warmed with the arguments in its `warm` setting, and no other way",
        )),
        _ => Ok(()),
    }
}

fn job_at(service: &Service, uri: &Uri) -> Result<Arc<Job>, Problem> {
    let id = uri.path().strip_prefix(JOBS).and_then(|id| id.parse().ok());
    id.and_then(|id| service.cache.jobs().get(id)).ok_or_else(|| {
        Problem::new(StatusCode::NOT_FOUND, "unknown_job", "there is no such job")
            .hint("GET /admin/jobs lists the latest; a restart forgets them")
    })
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let mut json = serde_json::Deserializer::from_slice(without_byte_order_mark(body));
    let request = serde_path_to_error::deserialize(&mut json).map_err(malformed)?;
    json.end().map(|()| request).map_err(malformed)
}

/// In the order given, without repeats.
fn parse_keys(resource: &Resource, keys: &[Box<RawValue>]) -> Result<Vec<Key>, Problem> {
    let (mut parsed, mut seen) = (Vec::new(), HashSet::new());
    for (at, key) in keys.iter().enumerate() {
        let parts: Vec<&RawValue> =
            serde_json::from_str(key.get()).unwrap_or_else(|_| vec![&**key]);
        let parts: Option<Vec<String>> = parts.into_iter().map(scalar_text).collect();
        let parts = parts.ok_or_else(|| {
            malformed(format!("keys[{at}]: expected a string, a number, or an array of them"))
        })?;
        let key = resource
            .parse_key(parts)
            .map_err(|error| Problem::from(error).details(format!("keys[{at}]")))?;
        parsed.extend(seen.insert(key.clone()).then_some(key));
    }
    Ok(parsed)
}

fn malformed(cause: impl ToString) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "malformed_body", cause)
}
