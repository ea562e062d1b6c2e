//! The routes, and what each method does with a row.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use bytes::Bytes;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_MATCH, IF_NONE_MATCH, LOCATION};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use tokio_util::sync::CancellationToken;

use super::address::{Address, path_pattern, row_path};
use super::problem::Problem;
use super::{HIT, JSON, REVALIDATE};
use crate::cache::{Cache, CachedResource, Status};
use crate::database::Outcome;
use crate::schema::{Action, Conditions, Fields, Key, KeyError, Resource, Row, Write, WriteError};

const CACHE_STATUS: HeaderName = HeaderName::from_static("cache-status");
/// For a read that was refused before any lookup, and so is neither a hit nor forwarded.
const REFUSED: &str = "levee; detail=refused";

pub fn router(cache: Arc<Cache>, draining: CancellationToken) -> Router {
    let ready = async move || match draining.is_cancelled() {
        false => Ok("ready\n"),
        true => Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "draining", "shutting down")),
    };
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/v1/{*address}", any(dispatch))
        .method_not_allowed_fallback(async || wrong_method())
        .fallback(async || unknown_path())
        // The body has been read, within `http.max_body`, before it gets here.
        .layer(DefaultBodyLimit::disable())
        .with_state(cache)
}

async fn dispatch(State(cache): State<Arc<Cache>>, request: Parts, body: Bytes) -> Response {
    let mut response = handle(&cache, &request, &body).await.into_response();
    if matches!(request.method, Method::GET | Method::HEAD) {
        let status = response.headers_mut().entry(CACHE_STATUS);
        status.or_insert(HeaderValue::from_static(REFUSED));
    }
    response
}

async fn handle(cache: &Arc<Cache>, request: &Parts, body: &[u8]) -> Result<Response, Problem> {
    let address = Address::parse(request.uri.path()).ok_or_else(unknown_path)?;
    let served = cache.resource(&address.resource, Clone::clone).ok_or_else(|| {
        let name = String::from_utf8_lossy(&address.resource);
        Problem::new(
            StatusCode::NOT_FOUND,
            "unknown_resource",
            format!("no resource is named \"{name}\""),
        )
    })??;
    let resource = served.resource();
    if let Some(query) = request.uri.query().filter(|query| !query.is_empty()) {
        let name = query.split(['=', '&']).next().unwrap_or(query);
        let message = format!("the parameter \"{name}\" is not supported");
        return Err(Problem::new(StatusCode::BAD_REQUEST, "unknown_parameter", message)
            .hint(usage(resource)));
    }

    let key = || resource.parse_key(address.key_parts());
    let fields = || Fields::parse(resource, body);
    let action = match (&request.method, address.key) {
        (&Method::GET | &Method::HEAD, Some(_)) => {
            return Ok(read(&served, key()?, &request.headers).await);
        }
        _ if !resource.writable => return Ok(not_allowed(resource, &address, &request.method)),
        (&Method::POST, None | Some("")) => Action::Insert(fields()?),
        (&Method::PUT, Some(_)) => Action::Put {
            key: key()?,
            spelled: address.key_parts().map(|it| String::from_utf8_lossy(&it).into()).collect(),
            fields: fields()?,
        },
        (&Method::PATCH, Some(_)) => Action::Patch(key()?, fields()?),
        (&Method::DELETE, Some(_)) => Action::Delete(key()?),
        _ => return Ok(not_allowed(resource, &address, &request.method)),
    };
    let conditions = conditions(&request.headers);
    Ok(match cache.write(Arc::clone(resource), Write { action, conditions }).await? {
        Outcome::Created(row, key) => {
            let location = key.map(|key| [(LOCATION, row_path(&resource.name, key.parts()))]);
            (StatusCode::CREATED, location, row_response(row)).into_response()
        }
        Outcome::Updated(row) => row_response(row),
        Outcome::Deleted => StatusCode::NO_CONTENT.into_response(),
    })
}

async fn read(served: &Arc<CachedResource>, key: Key, headers: &HeaderMap) -> Response {
    let read = served.read(key).await;
    let conditions = conditions(headers);
    let response = match read.row {
        Ok(Some(row)) if !conditions.if_match_holds(Some(row.etag)) => {
            Problem::from(WriteError::ConditionFailed).into_response()
        }
        Ok(Some(row)) if !conditions.if_none_match_holds(Some(row.etag)) => {
            (StatusCode::NOT_MODIFIED, validators(&row)).into_response()
        }
        Ok(Some(row)) => row_response(row),
        Ok(None) => Problem::from(WriteError::NoRow).into_response(),
        Err(error) => Problem::from(error).into_response(),
    };
    let status = match read.status {
        Status::Hit => HIT,
        Status::Miss => "levee; fwd=miss",
        Status::Collapsed => "levee; fwd=miss; collapsed",
    };
    ([(CACHE_STATUS, HeaderValue::from_static(status))], response).into_response()
}

fn row_response(row: Row) -> Response {
    let content_type = [(CONTENT_TYPE, HeaderValue::from_static(JSON))];
    (content_type, validators(&row), row.json).into_response()
}

fn validators(row: &Row) -> [(HeaderName, HeaderValue); 2] {
    let etag =
        HeaderValue::from_bytes(&row.etag.quoted()).expect("digits in quotes are a valid value");
    [(ETAG, etag), (CACHE_CONTROL, HeaderValue::from_static(REVALIDATE))]
}

fn conditions(headers: &HeaderMap) -> Conditions {
    let list = |name| {
        let lines: Vec<&[u8]> = headers.get_all(name).iter().map(HeaderValue::as_bytes).collect();
        (!lines.is_empty()).then(|| lines.join(&b','))
    };
    Conditions { if_match: list(IF_MATCH), if_none_match: list(IF_NONE_MATCH) }
}

fn not_allowed(resource: &Resource, address: &Address, method: &Method) -> Response {
    let allowed = match (address.key, resource.writable) {
        (Some(_), true) => "GET, HEAD, PUT, PATCH, DELETE",
        (Some(_), false) => "GET, HEAD",
        (None, true) => "POST",
        (None, false) => "",
    };
    let problem = match resource.writable || method.is_safe() {
        true => wrong_method().hint(usage(resource)),
        false => Problem::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "not_writable",
            "the resource is not writable",
        )
        .hint("set `writable = true` for it in the configuration"),
    };
    ([(ALLOW, allowed)], problem).into_response()
}

fn usage(resource: &Resource) -> String {
    match resource.key.is_empty() {
        true => KeyError::Keyless.to_string(),
        false => format!("a row is at {}", path_pattern(resource)),
    }
}

fn wrong_method() -> Problem {
    let message = "this path does not take this method";
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
}

fn unknown_path() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "unknown_path", "there is nothing at this path")
        .hint("rows are at /v1/{resource}/{key}")
}
