//! A running Levee as its operator sees it: metrics, warm-ups and the manual flush.

use serde_json::Value;

use super::{Database, Levee, wait_until};

impl Levee {
    /// The value of a series, which is written as /metrics writes it.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").body;
        let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
    }

    /// The value of a metric whose only label is the resource.
    #[track_caller]
    pub fn metric_of(&self, resource: &str, name: &str) -> f64 {
        self.metric(&format!("{name}{{resource=\"{resource}\"}}"))
    }

    #[track_caller]
    pub fn wait_for_metric(&self, series: &str, value: f64) {
        wait_until(&format!("{series} is {value}"), || self.metric(series) == value);
    }

    /// How many queries for rows have ended.
    pub fn loads(&self) -> usize {
        self.metric(r#"levee_database_queries_total{kind="load"}"#) as usize
    }

    /// How often all of a resource's entries were ended or distrusted. A hit does not show that
    /// they never were, since hot rows are then loaded again unasked.
    pub fn wholesale_drops(&self, resource: &str) -> usize {
        let names = ["levee_cache_flushes_total", "levee_change_log_distrusts_total"];
        names.iter().map(|name| self.metric_of(resource, name) as usize).sum()
    }

    #[track_caller]
    pub fn wait_for_filter(&self, resource: &str) {
        self.wait_for_metric(&format!("levee_bloom_ready{{resource=\"{resource}\"}}"), 1.0);
    }

    /// Returns once Levee has applied everything committed so far, by changing a category last.
    #[track_caller]
    pub fn wait_for_the_log(&self, db: &Database) {
        self.cache("/v1/categories/2");
        let name =
            db.execute("update categories set name = name || '!' where id = 2 returning name");
        self.shows("/v1/categories/2", "name", name[0].as_str());
    }

    /// Starts a warm-up, and returns the path of its job.
    #[track_caller]
    pub fn begin_warming(&self, request: &Value) -> String {
        self.post("/admin/warm", request).has_status(202).header("location").into()
    }

    /// Waits for a job to end in `state`, and returns it.
    #[track_caller]
    pub fn job_ends(&self, job: &str, state: &str) -> Value {
        wait_until("the job ends", || self.get(job).has_status(200).json()["state"] != "running");
        self.get(job).has("state", state).json()
    }

    /// Runs a warm-up to its end, and returns how many rows it loaded and how many it skipped.
    #[track_caller]
    pub fn warm(&self, request: Value) -> (u64, u64) {
        let job = self.job_ends(&self.begin_warming(&request), "done");
        (job["loaded"].as_u64().unwrap(), job["skipped"].as_u64().unwrap())
    }

    #[track_caller]
    pub fn invalidate(&self, request: Value) {
        self.post("/admin/invalidate", request).has_status(204);
    }
}
