//! Feeds the follower's polls to the cache, and tells the operator when things change.

use std::sync::Arc;

use super::Error;
use crate::cache::{self, Cache};
use crate::database::{self, Follower, Report, Update};
use crate::schema::{Misfit, Unwatched};

/// What was last logged of a resource.
type Condition = Result<Result<(), Unwatched>, Misfit>;

pub struct Following {
    follower: Follower,
    cache: Arc<Cache>,
    resources: Vec<(String, Option<Condition>)>,
    outage: Option<database::Error>,
}

impl Following {
    /// Makes the first poll, at which every resource must fit its table.
    pub async fn start(
        mut follower: Follower,
        cache: Arc<Cache>,
        options: &cache::Options,
    ) -> Result<Self, Error> {
        let reports = follower.poll().await?;
        let names = || options.resources.iter().map(|(definition, _)| definition.name.clone());
        for (name, report) in names().zip(&reports) {
            if let Some(Update::Found(Err(misfit)) | Update::Reshaped(Err(misfit))) = &report.update
                && *misfit != Misfit::Locked
            {
                return Err(Error::Misfit(name, misfit.clone()));
            }
        }
        if options.resources.is_empty() {
            tracing::warn!("the configuration names no resource, so no table is exposed");
        }
        let mut following = Self {
            follower,
            cache,
            resources: names().map(|name| (name, None)).collect(),
            outage: None,
        };
        following.apply(reports);
        Ok(following)
    }

    /// Polls for as long as it runs.
    pub async fn run(&mut self) {
        loop {
            self.follower.pause().await;
            match self.follower.poll().await {
                Ok(reports) => {
                    self.apply(reports);
                    if self.outage.take().is_some() {
                        tracing::info!(
                            "following the database again; cached rows are being reloaded"
                        );
                    }
                }
                Err(error) if self.outage.as_ref() == Some(&error) => {}
                Err(error) => {
                    let cause = error.to_string();
                    tracing::warn!(
                        ?cause,
                        "cannot follow the database; rows age out at max_staleness"
                    );
                    self.outage = Some(error);
                }
            }
        }
    }

    pub async fn stop(&mut self) {
        self.follower.disconnect().await;
    }

    /// Logs only after applying, so that a line in the log describes what is being served.
    fn apply(&mut self, reports: Vec<Report>) {
        let condition = |report: &Report| match &report.update {
            Some(Update::Found(resource) | Update::Reshaped(resource)) => {
                // A query that writes has nothing cached.
                let resource = Some(resource.clone());
                let resource =
                    resource.filter(|it| !it.as_ref().is_ok_and(|it| it.is_write_query()));
                resource.map(|it| it.map(|it| it.watched()))
            }
            _ => None,
        };
        let conditions: Vec<_> = reports.iter().map(condition).collect();
        self.cache.apply(reports);
        for ((resource, last), condition) in self.resources.iter_mut().zip(conditions) {
            let Some(condition) = condition.filter(|it| Some(it) != last.as_ref()) else {
                continue;
            };
            match last.insert(condition) {
                Ok(Ok(())) => tracing::info!(?resource, "watched"),
                Ok(Err(reason)) => {
                    tracing::warn!(
                        ?resource,
                        "not watched, so cached for max_staleness only: {reason}"
                    );
                }
                Err(misfit) => {
                    tracing::error!(?resource, cause = ?misfit.to_string(), "cannot be served")
                }
            }
        }
    }
}
