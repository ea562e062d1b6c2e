//! What each method does with a named query, at /v1/rpc/{name}.

use axum::response::{IntoResponse, Response};
use http::Method;
use http::header::ALLOW;
use http::request::Parts;

use super::problem::Problem;
use super::{Service, mutations};
use crate::cache::CachedResource;
use crate::schema::NamedQuery;

pub async fn handle(
    service: &Service,
    served: &CachedResource,
    query: &NamedQuery,
    request: &Parts,
    body: &[u8],
) -> Result<Response, Problem> {
    match (&request.method, served.resource().writable) {
        (&Method::POST, true) => mutations::call(service, served, query, request, body).await,
        _ => {
            let problem = Problem::wrong_method().hint("a query that writes takes only POST");
            Ok(([(ALLOW, "POST")], problem).into_response())
        }
    }
}
