//! What each method does with a named query, at /v1/rpc/{name}.

use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::Method;
use http::header::ALLOW;
use http::request::Parts;

use super::lists::Asked;
use super::problem::Problem;
use super::{Service, mutations};
use crate::cache::CachedResource;
use crate::schema::NamedQuery;

pub async fn handle(
    service: &Service,
    served: &Arc<CachedResource>,
    query: &NamedQuery,
    request: &Parts,
    body: Bytes,
) -> Result<Response, Problem> {
    let body = match (&request.method, served.resource().writable) {
        (&Method::POST, true) => {
            return mutations::call(service, served, query, request, &body).await;
        }
        (&Method::POST, false) => Some(body),
        (&Method::GET | &Method::HEAD, false) => None,
        (_, true) => return Ok(([(ALLOW, "POST")], only_post()).into_response()),
        (_, false) => {
            return Ok(([(ALLOW, "GET, HEAD, POST")], Problem::wrong_method()).into_response());
        }
    };
    let asked = Asked { body, ..Asked::of(request)? };
    let plan = service.plan_list(served, &asked.query, asked.body.as_deref(), &asked.wishes)?;
    Ok(service.read_list(plan, &asked).await.map(Body::from))
}

pub fn only_post() -> Problem {
    Problem::wrong_method().hint("a query that writes takes only POST")
}
