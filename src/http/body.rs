//! Reads each request's whole body, within limits, before it is routed.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::CONNECTION;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use tower::ServiceExt;

use super::problem::Problem;

const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BYTES_IN_PLACE: usize = 64 * 1024;

pub async fn route(router: Router, request: Request<Incoming>, max_bytes: usize) -> Response {
    let (head, body) = request.into_parts();
    match read(body, max_bytes).await {
        Ok(body) => {
            let Ok(response) = router.oneshot(Request::from_parts(head, Body::from(body))).await;
            response
        }
        // The rest of the body would be taken for the next request.
        Err(problem) => ([(CONNECTION, "close")], problem).into_response(),
    }
}

/// Converts `bytes` to or from JSON: elsewhere, if that would hold up this thread's reads.
pub async fn convert<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    match bytes {
        ..=MAX_BYTES_IN_PLACE => Some(work()),
        _ => tokio::task::spawn_blocking(work).await.ok(),
    }
}

async fn read(body: Incoming, max_bytes: usize) -> Result<Bytes, Problem> {
    let too_large = || {
        let message = format!("the body is larger than {max_bytes} bytes");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message)
            .hint("the limit is the setting `http.max_body`")
    };
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, max_bytes).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::new(StatusCode::BAD_REQUEST, "malformed_body", error)),
        Err(_) => {
            let message = format!("the body did not arrive within {BODY_TIMEOUT:?}");
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "body_timeout", message))
        }
    }
}
