//! The routes, and the layers around them.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::{any, get, post};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tower::ServiceBuilder;

use super::engine::Form;
use super::problem::Problem;
use super::tally::Tally;
use super::{Service, admin, engine, layers, openapi, rows};

pub fn router(service: &Arc<Service>, tally: &Arc<Tally>) -> Router {
    // Counting comes first, so that it sees the requests that the rate limit turns away.
    let around_rows = ServiceBuilder::new()
        .layer(from_fn_with_state((Arc::clone(service), Arc::clone(tally)), layers::count))
        .layer(from_fn_with_state(Arc::clone(service), layers::limit_rate));
    let v1 = any(rows::handle).layer(around_rows);
    let engine = |form| post(move |service, request| engine::handle(form, service, request));
    Router::new()
        .route("/v1/{*address}", v1.clone())
        .route("/rest/v1/{*address}", v1)
        .route("/admin/warm", post(admin::warm))
        .route("/admin/invalidate", post(admin::invalidate))
        .route("/admin/jobs", get(admin::list_jobs))
        .route("/admin/jobs/{id}", get(admin::show_job).delete(admin::cancel_job))
        .route("/engine", engine(Form::Command))
        .route("/engine/", engine(Form::Command))
        .route("/engine/pipeline", engine(Form::Pipeline))
        .route("/engine/multi-exec", engine(Form::Transaction))
        .route("/openapi.json", get(openapi::show))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .method_not_allowed_fallback(async || Problem::wrong_method())
        .fallback(async || Problem::unknown_path())
        .layer(from_fn(layers::refuse_web_pages))
        // The body has been read, within `http.max_body`, before it gets here.
        .layer(DefaultBodyLimit::disable())
        .with_state(Arc::clone(service))
}

/// A node stays ready through an outage of its database, since it still serves.
async fn ready(State(service): State<Arc<Service>>) -> Result<&'static str, Problem> {
    let unready = |code, message| Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, code, message));
    match (service.warmed.initialized(), service.draining.is_cancelled()) {
        (_, true) => unready("draining", "shutting down"),
        (false, _) => unready("warming", "loading rows into the cache"),
        _ => Ok("ready\n"),
    }
}

async fn metrics(State(service): State<Arc<Service>>) -> impl IntoResponse {
    // With hundreds of resources this takes long enough to hold up the thread's hits.
    let scrape = move || {
        service.engine.iter().for_each(|engine| engine.report_metrics());
        service.tallies.scrape(&service.cache)
    };
    let text = tokio::task::spawn_blocking(scrape).await;
    let content_type = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    text.map(|text| (content_type, text)).or(Err(StatusCode::INTERNAL_SERVER_ERROR))
}
