//! Lists in the lane. A hit needs no plan: `?id=eq.7` is known by its look, and any other request by
//! its bytes, once it has hit before.

use std::sync::Arc;

use hashbrown::HashTable;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Progress, Visit, Wanted};
use crate::cache::{Parts, Question, Status, StoredRow};
use crate::http::lists::{Asked, Plan, Route};
use crate::http::reply::{self, Form, LEAST_COMPRESSED_AFRESH, Reply};
use crate::query::{Lookup, Wishes};

/// A longer body is sent from where it lies, and not copied under its shard's lock.
const MAX_COPIED_BYTES: usize = 32 * 1024;
/// Together they bound a thread's memory for questions at a few megabytes.
const MAX_QUESTIONS: usize = 4096;
const MAX_QUERY_BYTES: usize = 512;

/// One thread's plans of the requests that have hit lately. A flood of misses never gets in.
#[derive(Default)]
pub struct Questions {
    known: Mutex<HashTable<Known>>,
    hasher: ahash::RandomState,
}

struct Known {
    resource: usize,
    query: SmallVec<[u8; 96]>,
    wishes: Wishes,
    question: Arc<Question>,
    offset: u64,
}

type Spelling<'a> = (usize, &'a [u8], Wishes);

impl Known {
    fn spelling(&self) -> Spelling<'_> {
        (self.resource, &self.query, self.wishes)
    }
}

impl Questions {
    fn get(&self, spelling: Spelling) -> Option<(Arc<Question>, u64)> {
        let known = self.known.lock();
        let found = known.find(self.hasher.hash_one(spelling), |it| it.spelling() == spelling)?;
        (!found.question.is_superseded()).then(|| (Arc::clone(&found.question), found.offset))
    }

    fn remember(&self, spelling: Spelling, question: Arc<Question>, offset: u64) {
        let ((resource, query, wishes), mut known) = (spelling, self.known.lock());
        if known.len() >= MAX_QUESTIONS {
            known.clear();
        }
        if query.len() <= MAX_QUERY_BYTES {
            let hash = |it: &Known| self.hasher.hash_one(it.spelling());
            let new = Known { resource, query: query.into(), wishes, question, offset };
            known.entry(hash(&new), |it| it.spelling() == spelling, hash).insert(new);
        }
    }
}

impl Visit<'_> {
    /// There is no progress on a request that is at fault, which is left to the router to refuse.
    pub(super) fn list(&mut self) -> Option<Progress> {
        let (server, served, request, arrival) =
            (self.server, self.served, self.request, self.arrival);
        let headers = request.headers.iter().map(|it| (it.name, it.value));
        let wishes = Wishes::of(headers.clone()).ok()?;
        let mut encodings =
            headers.filter(|(name, _)| name.eq_ignore_ascii_case("accept-encoding"));
        let accepts_gzip = encodings.any(|(_, value)| reply::accepts_gzip(value));
        let form = |offset| Form { offset, single: wishes.single, accepts_gzip };
        let new_plan = || server.service.plan_list(served, request.query, None, &wishes).ok();

        let plan = if let Some((alternate, key)) =
            Lookup::of_one(served.resource(), request.query, &wishes)
        {
            let at_once = self.at_once(|visit| {
                let write =
                    |status, row: Option<StoredRow>| visit.write_found(status, row, form(0));
                served.keyed_by(alternate)?.read_cached(&key, arrival, write)?
            });
            if at_once.is_some() {
                return at_once;
            }
            new_plan()?
        } else {
            let spelling = (served.number(), request.query.as_bytes(), wishes);
            let known = server.questions.get(spelling);
            let is_new = known.is_none();
            let (route, offset) = match known {
                Some((question, offset)) => (Route::Answer(question), offset),
                None => new_plan().map(|plan| (plan.route, plan.offset))?,
            };
            let at_once = self.at_once(|visit| {
                let Route::Answer(question) = &route else {
                    return None;
                };
                let write = |status, parts: Parts| visit.write_answer(status, parts, form(offset));
                let hit = server.service.cache.answer_cached(question, arrival, write)?;
                if is_new {
                    server.questions.remember(spelling, Arc::clone(question), offset);
                }
                hit
            });
            if at_once.is_some() {
                return at_once;
            }
            Plan { served: Arc::clone(served), offset, route }
        };
        let asked = Asked {
            query: request.query.to_owned(),
            body: None,
            wishes,
            accepts_gzip,
            consistency: request.consistency,
            conditions: request.conditions(),
        };
        Some(self.waits(Wanted::List(plan.into(), asked)))
    }

    fn write_found(
        &mut self,
        status: Status,
        row: Option<StoredRow>,
        form: Form,
    ) -> Option<Status> {
        let parts = row.map_or_else(Parts::empty, |row| Parts::of_row(row.etag(), row.json()));
        (parts.items.len() < LEAST_COMPRESSED_AFRESH)
            .then(|| self.write_answer(status, parts, form))?
    }

    /// Appends the response, unless it is an error or too long.
    fn write_answer(&mut self, status: Status, parts: Parts, form: Form) -> Option<Status> {
        let reply = Reply::new(parts, form, self.request.if_none_match);
        let reply = reply.filter(|it| it.body_len() <= MAX_COPIED_BYTES)?;
        reply.write_head(self.output, status, self.arrival);
        reply.body().into_iter().for_each(|piece| self.write_body(piece));
        Some(status)
    }
}
