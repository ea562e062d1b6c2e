//! Writes in PostgREST's dialect: to a resource's rows, and by a named query.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::{CONTENT_RANGE, CONTENT_TYPE, IF_MATCH, IF_NONE_MATCH, LOCATION};
use http::request::Parts;
use http::{HeaderName, StatusCode};

use super::address::row_path;
use super::problem::Problem;
use super::reply::OBJECT;
use super::{JSON, Service, body, lists};
use crate::cache::CachedResource;
use crate::database::{Affected, Call, Outcome, Work};
use crate::query::{
    self, Expectation, Mutation, Page, Parameters, Resolution, Return, Verb, Wishes,
};
use crate::schema::{NamedQuery, Resource};

const PREFERENCE_APPLIED: HeaderName = HeaderName::from_static("preference-applied");

pub async fn write(
    service: &Service,
    served: &CachedResource,
    verb: Verb,
    request: &Parts,
    body: Bytes,
) -> Result<Response, Problem> {
    let (wishes, parameters) = parse(served.resource(), request)?;
    let resource = Arc::clone(served.resource());
    let plan = body::convert(body.len(), move || {
        Mutation::new::<Problem>(&resource, verb, parameters, &wishes, &body)
    });
    let mutation = plan.await.ok_or(crate::database::Error::Interrupted)??;
    let expectation = mutation.expectation.clone();
    let affected = run(service, served, Work::Rows(mutation)).await?;

    let location = affected.key.as_ref().filter(|_| verb == Verb::Insert);
    let location = location.map(|key| [(LOCATION, row_path(&served.resource().name, key.parts()))]);
    let status = match (verb, &expectation.projection) {
        (Verb::Insert, _) => StatusCode::CREATED,
        (_, Some(_)) => StatusCode::OK,
        (_, None) => StatusCode::NO_CONTENT,
    };
    let range = content_range(affected.count, verb == Verb::Update, &wishes);
    let (applied, rows) = (applied(&wishes, Some(verb)), show(&expectation, affected.shown));
    Ok((status, location, range, applied, rows).into_response())
}

/// Calls a query that has `write = true`.
pub async fn call(
    service: &Service,
    served: &CachedResource,
    query: &NamedQuery,
    request: &Parts,
    body: &[u8],
) -> Result<Response, Problem> {
    let resource = served.resource();
    let arguments = query.arguments_in_body(body).map_err(query::Error::from)?;
    let (wishes, parameters) = parse(resource, request)?;
    parameters.allow_only(&["select"])?;
    if !parameters.filter.is_empty() {
        let (what, hint) =
            ("a filter on a query that writes".to_owned(), "give it a parameter instead");
        return Err(query::Error::Unsupported { what, hint }.into());
    }
    let shows_rows = !resource.columns.is_empty()
        && wishes.returning.is_none_or(|it| it == Return::Representation);
    let expectation = Expectation::new(parameters.select, &wishes, shows_rows);
    let call = Call { arguments, expectation: expectation.clone() };
    let affected = run(service, served, Work::Call(call)).await?;

    let status = if shows_rows { StatusCode::OK } else { StatusCode::NO_CONTENT };
    let (range, applied) = (content_range(affected.count, true, &wishes), applied(&wishes, None));
    Ok((status, range, applied, show(&expectation, affected.shown)).into_response())
}

fn parse(resource: &Resource, request: &Parts) -> Result<(Wishes, Parameters), Problem> {
    let headers = &request.headers;
    if headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/csv")) {
        let problem =
            Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported", "CSV is not supported");
        return Err(problem.hint("send the rows as a JSON array of objects"));
    }
    if let Some(name) = [IF_MATCH, IF_NONE_MATCH].into_iter().find(|it| headers.contains_key(it)) {
        let hint = "use the row's own path, /v1/{resource}/{key}, or put the condition in a filter";
        return Err(query::Error::Unsupported { what: format!("{name} on this path"), hint }.into());
    }
    let wishes = lists::wishes(headers)?;
    // To pass over it would write more rows than the client means to.
    if wishes.range.is_some() {
        let hint = "choose the rows with a filter, or bound them with Prefer: max-affected";
        return Err(query::Error::Unsupported { what: "Range on a write".to_owned(), hint }.into());
    }
    Ok((wishes, Parameters::parse(resource, request.uri.query().unwrap_or_default())?))
}

async fn run(service: &Service, served: &CachedResource, work: Work) -> Result<Affected, Problem> {
    match service.cache.write(served, work).await.map_err(Problem::of_filtered)? {
        Outcome::Affected(affected) => Ok(affected),
        _ => Err(crate::database::Error::Interrupted.into()),
    }
}

fn show(expectation: &Expectation, rows: Page) -> Response {
    let json = Bytes::from(rows.into_json());
    match (&expectation.projection, expectation.single) {
        (None, _) => ().into_response(),
        (_, false) => ([(CONTENT_TYPE, JSON)], json).into_response(),
        (_, true) => ([(CONTENT_TYPE, OBJECT)], json.slice(1..json.len() - 1)).into_response(),
    }
}

/// As PostgREST has it, which numbers the rows of an update and not those of an insert or a delete.
fn content_range(count: u64, is_numbered: bool, wishes: &Wishes) -> [(HeaderName, String); 1] {
    let last = count.checked_sub(1).filter(|_| is_numbered);
    let range = last.map_or("*".to_owned(), |last| format!("0-{last}"));
    let total = if wishes.count { count.to_string() } else { "*".to_owned() };
    [(CONTENT_RANGE, format!("{range}/{total}"))]
}

fn applied(wishes: &Wishes, verb: Option<Verb>) -> Option<[(HeaderName, String); 1]> {
    let resolution = wishes.resolution.filter(|_| verb == Some(Verb::Insert)).map(|it| match it {
        Resolution::Merge => "resolution=merge-duplicates",
        Resolution::Ignore => "resolution=ignore-duplicates",
    });
    let returning = wishes.returning.map(|it| match it {
        Return::Minimal => "return=minimal",
        Return::HeadersOnly => "return=headers-only",
        Return::Representation => "return=representation",
    });
    let has_rows = matches!(verb, Some(Verb::Insert | Verb::Update));
    let missing = (wishes.missing_is_default && has_rows).then_some("missing=default");
    let max_affected = wishes.max_affected.map(|it| format!("max-affected={it}"));
    let all = [
        resolution,
        missing,
        returning,
        wishes.count.then_some("count=exact"),
        max_affected.as_deref(),
    ];
    let all = Vec::from_iter(all.into_iter().flatten());
    (!all.is_empty()).then(|| [(PREFERENCE_APPLIED, all.join(", "))])
}
