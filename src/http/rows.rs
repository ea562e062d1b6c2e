//! What each method does with a row under /v1.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::{ALLOW, CACHE_CONTROL, IF_MATCH, IF_NONE_MATCH, LOCATION};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};

use super::Service;
use super::address::{Address, path_pattern, row_path, split_key};
use super::lists::Asked;
use super::problem::Problem;
use super::reads::{self, row_response};
use super::{calls, mutations};
use crate::database::{Outcome, Work};
use crate::query::Verb;
use crate::schema::{Action, Conditions, Fields, KeyError, Resource, Write};

pub async fn handle(
    State(service): State<Arc<Service>>,
    request: Parts,
    body: Bytes,
) -> Result<Response, Problem> {
    let address = Address::parse(request.uri.path()).ok_or_else(Problem::unknown_path)?;
    let served = service.served(&address.resource)?;
    let resource = served.resource();
    if let Some(query) = &resource.query {
        return calls::handle(&service, &served, query, &request, body).await;
    }
    if let Some(verb) = verb(&request.method, address.key).filter(|_| resource.writable) {
        return mutations::write(&service, &served, verb, &request, body).await;
    }
    if address.key.is_none() && matches!(request.method, Method::GET | Method::HEAD) {
        let asked = Asked::of(&request)?;
        let plan = service.plan_list(&served, &asked.query, None, &asked.wishes)?;
        return Ok(service.read_list(plan, &asked).await.map(Body::from));
    }
    if let Some(query) = request.uri.query().filter(|it| !it.is_empty() && address.key.is_some()) {
        let name = query.split(['=', '&']).next().unwrap_or(query);
        let message = format!("the parameter \"{name}\" is not supported");
        return Err(Problem::new(StatusCode::BAD_REQUEST, "unknown_parameter", message)
            .hint(usage(resource)));
    }

    let headers = &request.headers;
    let conditions = conditions(headers);
    let key = || resource.parse_key(address.key_parts());
    let fields = || Fields::parse(resource, &body);
    let action = match (&request.method, address.key) {
        (&Method::GET | &Method::HEAD, Some(_)) => {
            let consistency = reads::consistency(&list(headers, CACHE_CONTROL).unwrap_or_default());
            return Ok(reads::respond(&served, key()?, consistency, &conditions)
                .await
                .map(Body::from));
        }
        _ if !resource.writable => return Ok(not_allowed(resource, &address, &request.method)),
        (&Method::PUT, Some(path)) => {
            Action::Put { key: key()?, spelled: split_key(path), fields: fields()? }
        }
        (&Method::PATCH, Some(_)) => Action::Patch(key()?, fields()?),
        (&Method::DELETE, Some(_)) => Action::Delete(key()?),
        _ => return Ok(not_allowed(resource, &address, &request.method)),
    };
    Ok(match service.cache.write(&served, Work::Row(Write { action, conditions })).await? {
        Outcome::Created(row, key) => {
            let location = key.map(|key| [(LOCATION, row_path(&resource.name, key.parts()))]);
            (location, row_response(StatusCode::CREATED, row).map(Body::from)).into_response()
        }
        Outcome::Updated(row) => row_response(StatusCode::OK, row).map(Body::from),
        Outcome::Deleted | Outcome::Affected(_) => StatusCode::NO_CONTENT.into_response(),
    })
}

/// What a request does to many rows, if it is a write that names no key.
fn verb(method: &Method, key: Option<&str>) -> Option<Verb> {
    match (method, key) {
        (&Method::POST, None | Some("")) => Some(Verb::Insert),
        (&Method::PATCH, None) => Some(Verb::Update),
        (&Method::DELETE, None) => Some(Verb::Delete),
        _ => None,
    }
}

pub fn conditions(headers: &HeaderMap) -> Conditions {
    Conditions { if_match: list(headers, IF_MATCH), if_none_match: list(headers, IF_NONE_MATCH) }
}

/// A header's lines as one list.
pub fn list(headers: &HeaderMap, name: HeaderName) -> Option<Vec<u8>> {
    let lines: Vec<&[u8]> = headers.get_all(name).iter().map(HeaderValue::as_bytes).collect();
    (!lines.is_empty()).then(|| lines.join(&b','))
}

fn not_allowed(resource: &Resource, address: &Address, method: &Method) -> Response {
    let allowed = match (address.key, resource.writable) {
        (Some(_), true) => "GET, HEAD, PUT, PATCH, DELETE",
        (Some(_), false) => "GET, HEAD",
        (None, true) => "GET, HEAD, POST, PATCH, DELETE",
        (None, false) => "GET, HEAD",
    };
    let problem = match resource.writable || method.is_safe() {
        true => Problem::wrong_method().hint(usage(resource)),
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
