//! What one would write in place of Levee: axum over sqlx, with or without a cache aside.

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, RawQuery, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use redis::AsyncCommands;
use redis::aio::MultiplexedConnection;
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;
use tokio::net::TcpListener;

use crate::table::ITEMS;

/// As many as Levee has by default.
const MAX_CONNECTIONS: u32 = 10;
const SELECT_ROW: &str = "select row_to_json(items)::text from items where id = $1";
const SELECT_LIST: &str = "select '[' || string_agg(row_to_json(page)::text, ',') || ']' \
    from (select * from items where category = $1 order by id limit 20) page";
const CACHE_STATUS: HeaderName = HeaderName::from_static("cache-status");

pub async fn serve(
    listener: TcpListener,
    postgres_url: &str,
    valkey_url: Option<String>,
) -> Result<()> {
    let pool = PgPoolOptions::new()
        .max_connections(MAX_CONNECTIONS)
        .test_before_acquire(false)
        .connect(postgres_url)
        .await?;
    let lists = get(list_direct).with_state(pool.clone());
    let handler = match valkey_url {
        Some(url) => {
            // A timer for each command would cost CPU, and trip on a busy core.
            let options = redis::AsyncConnectionConfig::new().set_response_timeout(None);
            let cache = redis::Client::open(url)?
                .get_multiplexed_async_connection_with_config(&options)
                .await?;
            get(read_cached).with_state((pool, cache))
        }
        None => get(read_direct).with_state(pool),
    };
    let router = Router::new()
        .route(&format!("/v1/{ITEMS}/{{key}}"), handler)
        .route(&format!("/v1/{ITEMS}"), lists);
    let listener = listener.tap_io(|stream| {
        let _ = stream.set_nodelay(true);
    });
    Ok(axum::serve(listener, router).await?)
}

async fn read_direct(
    State(pool): State<PgPool>,
    Path(key): Path<i64>,
) -> Result<Response, StatusCode> {
    Ok(json(load(&pool, key).await?))
}

/// It knows one query, and takes only the category from the request.
async fn list_direct(
    State(pool): State<PgPool>,
    RawQuery(query): RawQuery,
) -> Result<Response, StatusCode> {
    let category =
        query.and_then(|it| it.strip_prefix("category=eq.")?.split('&').next()?.parse().ok());
    let query =
        sqlx::query_scalar(SELECT_LIST).bind::<i64>(category.ok_or(StatusCode::BAD_REQUEST)?);
    Ok(json(query.fetch_one(&pool).await.map_err(failure)?))
}

async fn read_cached(
    State((pool, mut cache)): State<(PgPool, MultiplexedConnection)>,
    Path(key): Path<i64>,
) -> Result<Response, StatusCode> {
    if let Some(row) = cache.get(key).await.map_err(failure)? {
        let hit = HeaderValue::from_static("aside; hit");
        return Ok(([(CACHE_STATUS, hit)], json(row)).into_response());
    }
    let row = load(&pool, key).await?;
    let () = cache.set(key, &row).await.map_err(failure)?;
    Ok(json(row))
}

/// sqlx prepares the statement once on each connection.
async fn load(pool: &PgPool, key: i64) -> Result<String, StatusCode> {
    let query = sqlx::query_scalar(SELECT_ROW).bind(key);
    query.fetch_one(pool).await.map_err(failure)
}

fn json(row: String) -> Response {
    let content_type = HeaderValue::from_static("application/json");
    ([(CONTENT_TYPE, content_type)], row).into_response()
}

fn failure(error: impl std::error::Error) -> StatusCode {
    eprintln!("{error}");
    StatusCode::INTERNAL_SERVER_ERROR
}
