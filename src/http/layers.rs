//! What a request passes on its way to a route. The lane does the same for itself.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{HOST, ORIGIN};
use http::{Method, StatusCode};

use super::address::Address;
use super::problem::Problem;
use super::tally::{Outcome, Tally};
use super::{Service, reads};
use crate::access;
use crate::clock::Moment;
use crate::server::Addresses;

/// Any web page can make its visitor's browser send requests to a loopback port.
pub async fn refuse_web_pages(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let all = |name, is_local: fn(&[u8]) -> bool| {
        headers.get_all(name).iter().all(|value| is_local(value.as_bytes()))
    };
    if all(HOST, access::is_local_host) && all(ORIGIN, access::is_local_origin) {
        return next.run(request).await;
    }
    let message = "the request's Host or Origin is not this machine";
    let problem = Problem::new(StatusCode::FORBIDDEN, "foreign_origin", message);
    problem
        .hint("use localhost or a loopback address; a proxy must drop Origin and set Host")
        .into_response()
}

pub async fn count(
    State((service, tally)): State<(Arc<Service>, Arc<Tally>)>,
    request: Request,
    next: Next,
) -> Response {
    let (arrival, resource) = (Moment::now(), resource_of(&service, &request));
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    let mut response = next.run(request).await;
    if is_read {
        reads::mark_refused(&mut response);
    }
    tally.record(resource, Outcome::of(&response), arrival);
    response
}

pub async fn limit_rate(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Response {
    let Addresses { peer, .. } =
        *request.extensions().get().expect("the connection names its client");
    match service.limiter.admit(peer.ip(), resource_of(&service, &request), Moment::now()) {
        Ok(()) => next.run(request).await,
        Err(wait) => Problem::rate_limited(wait).into_response(),
    }
}

fn resource_of(service: &Service, request: &Request) -> Option<usize> {
    service.cache.number_of(&Address::parse(request.uri().path())?.resource)
}
