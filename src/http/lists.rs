//! Reading a list: from the rows of its keys if it is nothing more, and else as one answer.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CACHE_CONTROL};
use http::{HeaderMap, Response};

use super::problem::Problem;
use super::reply::{self, Form};
use super::{Service, calls, reads, rows};
use crate::cache::{Answer, CachedResource, Consistency, Question, Read, Status};
use crate::database::Error;
use crate::query::{self, List, Lookup, Page, Wishes};
use crate::schema::Conditions;

/// All that matters of a request.
pub struct Asked {
    pub query: String,
    /// The arguments of a named query that is called by POST.
    pub body: Option<Bytes>,
    pub wishes: Wishes,
    pub accepts_gzip: bool,
    pub consistency: Consistency,
    pub conditions: Conditions,
}

/// A request, held against a resource as it stood.
pub struct Plan {
    pub served: Arc<CachedResource>,
    pub offset: u64,
    pub route: Route,
}

pub enum Route {
    Rows(Lookup, List),
    Answer(Arc<Question>),
}

pub fn wishes(headers: &HeaderMap) -> Result<Wishes, query::Error> {
    Wishes::of(headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())))
}

impl Asked {
    pub fn of(request: &http::request::Parts) -> Result<Self, query::Error> {
        let list = |name| rows::list(&request.headers, name).unwrap_or_default();
        Ok(Self {
            query: request.uri.query().unwrap_or_default().to_owned(),
            body: None,
            wishes: wishes(&request.headers)?,
            accepts_gzip: reply::accepts_gzip(&list(ACCEPT_ENCODING)),
            consistency: reads::consistency(&list(CACHE_CONTROL)),
            conditions: rows::conditions(&request.headers),
        })
    }

    pub fn form(&self, offset: u64) -> Form {
        Form { offset, single: self.wishes.single, accepts_gzip: self.accepts_gzip }
    }
}

impl Service {
    pub(super) fn plan_list(
        &self,
        served: &Arc<CachedResource>,
        query: &str,
        body: Option<&[u8]>,
        wishes: &Wishes,
    ) -> Result<Plan, Problem> {
        if served.resource().is_write_query() {
            return Err(calls::only_post());
        }
        let list = List::parse_call(served.resource(), query, body, wishes, self.max_rows)?;
        let offset = list.window.offset;
        let route = match list.lookup(served.resource())? {
            Some(lookup) => Route::Rows(lookup, list),
            None => Route::Answer(Question::of_list(served, list).into()),
        };
        Ok(Plan { served: Arc::clone(served), offset, route })
    }

    pub(super) async fn read_list(&self, mut plan: Plan, asked: &Asked) -> Response<Bytes> {
        let mut read = self.follow(&plan, asked.consistency).await;
        // The table changed its shape meanwhile, and a strong read has to show the new one.
        if plan.served.is_superseded() {
            let served = self.served(plan.served.resource().name.as_bytes());
            match served.and_then(|it| {
                self.plan_list(&it, &asked.query, asked.body.as_deref(), &asked.wishes)
            }) {
                Ok(new) => plan = new,
                Err(problem) => return reads::with_status(problem.response(), read.status),
            }
            read = self.follow(&plan, asked.consistency).await;
        }
        reply::respond(read, asked.form(plan.offset), &asked.conditions).await
    }

    async fn follow(&self, plan: &Plan, consistency: Consistency) -> Read<Answer> {
        let question = match &plan.route {
            Route::Answer(question) => question,
            Route::Rows(lookup, list) => {
                match from_rows(&plan.served, lookup, list, consistency).await {
                    Some(read) => return read,
                    None => &Question::of_list(&plan.served, list.clone()).into(),
                }
            }
        };
        self.cache.answer(question, consistency).await
    }
}

/// There is none if the rows' path cannot serve the keys, or they turn out not to be unique.
async fn from_rows(
    served: &Arc<CachedResource>,
    lookup: &Lookup,
    list: &List,
    consistency: Consistency,
) -> Option<Read<Answer>> {
    let reads = served.keyed_by(lookup.alternate)?.read_all(&lookup.keys, consistency).await?;
    let status = reads.iter().map(|read| read.status).max().unwrap_or(Status::Hit);
    let rows = reads.into_iter().filter_map(|read| read.found.transpose());
    let found = rows.collect::<Result<Vec<_>, _>>().and_then(|rows| {
        let mut page = Page::default();
        page.total = list.count.then_some(rows.len() as u64);
        for row in rows.iter().skip(list.window.offset as usize).take(list.window.limit as usize) {
            page.push_projected(served.resource(), &list.projection, &row.json)?;
        }
        Ok(Answer::new(page))
    });
    (!matches!(found, Err(Error::AmbiguousKey))).then_some(Read { status, found })
}
