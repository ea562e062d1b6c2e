//! What the cache does for named queries, beyond what it does for any list.

use std::sync::Arc;

use super::background::PAUSE_WHEN_OVERLOADED;
use super::{Cache, CachedResource, Job, Question};
use crate::database::Error;
use crate::query::List;
use crate::schema::NamedQuery;

impl Cache {
    /// The manual flush of every query that depends on a resource's table.
    pub fn forget_dependents(&self, of: &CachedResource) {
        let relations = &of.resource.table.relations;
        for served in self.served().filter(|it| it.resource.query.is_some()) {
            if served.resource.table.relations.iter().any(|it| relations.contains(it)) {
                served.forget(None);
            }
        }
    }

    /// Makes the calls that a query names in `warm`, or else the one with no arguments, if it can.
    pub(super) async fn warm_query(
        &self,
        served: &Arc<CachedResource>,
        query: &NamedQuery,
        job: &Job,
    ) -> Result<(), Error> {
        let calls = query.calls_to_warm();
        job.begin(Some(calls.len() as u64));
        for arguments in calls.into_iter().take_while(|_| job.is_running() && served.policy.enabled)
        {
            let question =
                Question::of_list(served, List::of_call(arguments, self.max_rows)).into();
            while let Err(error) = self.warm_answer(&question).await {
                if error != Error::Overloaded || served.retired.is_cancelled() || !job.is_running()
                {
                    return Err(error);
                }
                tokio::time::sleep(PAUSE_WHEN_OVERLOADED).await;
            }
            job.count(1, 0);
        }
        Ok(())
    }
}
