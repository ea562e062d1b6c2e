//! When snapshots and rewrites run, one at a time, and how they have gone. It does no I/O.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;

use super::error::Error;
use super::health::Fault;
use super::log::{Log, State};
use super::options::{Fsync, Options};

/// The wait after a failure doubles from the first up to a longest, which is short if writes are
/// refused until the job succeeds.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_URGENT_WAIT: Duration = Duration::from_secs(4);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Save,
    Rewrite,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Serving,
    /// Only what is asked for runs.
    Stopping,
    /// Nothing runs.
    Ended,
}

pub type Outcome = Result<(), Arc<Error>>;

pub struct Schedule {
    pub options: Options,
    pub phase: Phase,
    pub running: Option<(Job, Instant)>,
    /// The keyspace's count of changes when it was last told, and in the last snapshot.
    pub changes: u64,
    pub saved_changes: u64,
    /// Or when the node started.
    pub saved_at: (Instant, SystemTime),
    /// The size of the log after its last rewrite.
    pub base_bytes: u64,
    /// `appendonly` has been turned off, and no snapshot has taken over from the log yet.
    pub owes_handover: bool,
    /// As in the provenance.
    pub stands_in: bool,
    tracks: [Track; 2],
}

#[derive(Default)]
struct Track {
    is_asked: bool,
    started: u64,
    history: History,
    progress: watch::Sender<Progress>,
}

#[derive(Clone, Default)]
pub struct History {
    pub successes: u64,
    pub failures: u64,
    pub failures_in_a_row: u32,
    pub last_duration: Option<Duration>,
    /// Of the last run, and when that ended.
    pub failure: Option<(Arc<Error>, Instant)>,
}

/// The numbers of the last run that has made its cut, and of the last that has ended.
#[derive(Default)]
struct Progress {
    cut: u64,
    ended: u64,
    error: Option<Arc<Error>>,
}

/// A claim on a run that had not started when it was asked for.
pub struct Ticket {
    run: u64,
    progress: watch::Receiver<Progress>,
}

impl Ticket {
    /// Resolves once the moment that the file will show has passed, or the run has failed.
    pub async fn cut(mut self) {
        _ = self.progress.wait_for(|it| it.cut.max(it.ended) >= self.run).await;
    }

    pub async fn ended(mut self) -> Outcome {
        let progress = self.progress.wait_for(|it| it.ended >= self.run).await;
        progress.map_or(Some(Arc::new(Error::Cancelled)), |it| it.error.clone()).map_or(Ok(()), Err)
    }
}

impl Schedule {
    /// The `changes` are those that start-up has replayed, which the snapshot may lack.
    pub fn new(options: Options, changes: u64) -> Self {
        Self {
            options,
            phase: Phase::Serving,
            running: None,
            changes,
            saved_changes: 0,
            saved_at: (Instant::now(), SystemTime::now()),
            base_bytes: 0,
            owes_handover: false,
            stands_in: false,
            tracks: Default::default(),
        }
    }

    pub fn history(&self, job: Job) -> &History {
        &self.tracks[job as usize].history
    }

    pub fn is_asked(&self, job: Job) -> bool {
        self.tracks[job as usize].is_asked
    }

    pub fn is_awaited(&self, job: Job) -> bool {
        self.tracks[job as usize].progress.receiver_count() > 0
    }

    pub fn is_running(&self, job: Job) -> bool {
        self.running.is_some_and(|it| it.0 == job)
    }

    /// The job that is running, or has been asked for and is about to.
    pub fn under_way(&self) -> Option<Job> {
        let asked = || [Job::Rewrite, Job::Save].into_iter().find(|&job| self.is_asked(job));
        self.running.map(|it| it.0).or_else(asked)
    }

    pub fn unsaved_changes(&self) -> u64 {
        self.changes.saturating_sub(self.saved_changes)
    }

    /// Whether the snapshot is to follow the data through a stop, or a FLUSHALL.
    pub fn keeps_snapshot(&self) -> bool {
        let is_only_copy = !self.options.append_only && (self.stands_in || self.owes_handover);
        is_only_copy || !self.options.save_rules.is_empty()
    }

    pub fn policy(&self) -> Fsync {
        let is_spared = self.options.spares_busy_disk && self.running.is_some();
        if is_spared { Fsync::Never } else { self.options.fsync }
    }

    /// `stop-writes-on-bgsave-error`. A backup that waits to be restored is no fault of the disk,
    /// and costs nothing while the log has the data.
    pub fn snapshot_fault(&self) -> Option<Fault> {
        let Options { stops_writes_on_save_error, save_rules, append_only, .. } = &self.options;
        let (error, _) = self.history(Job::Save).failure.as_ref()?;
        let is_harmless = *append_only && matches!(**error, Error::InTheWay(_));
        (*stops_writes_on_save_error && !save_rules.is_empty() && !is_harmless)
            .then(|| Fault::of_snapshot(error))
    }

    pub fn ask(&mut self, job: Job) -> Ticket {
        let track = &mut self.tracks[job as usize];
        track.is_asked = true;
        let ticket = Ticket { run: track.started + 1, progress: track.progress.subscribe() };
        if self.phase == Phase::Ended {
            self.end();
        }
        ticket
    }

    /// Nothing starts from now on, and those who wait for a run are told so.
    pub fn end(&mut self) {
        self.phase = Phase::Ended;
        for track in &mut self.tracks {
            track.is_asked = false;
            track.progress.send_modify(|it| {
                (it.ended, it.error) = (u64::MAX, Some(Arc::new(Error::Cancelled)));
            });
        }
    }

    pub fn next(&self, log: &Log) -> Option<Job> {
        match self.phase {
            _ if self.running.is_some() => None,
            Phase::Serving => self.under_way().or_else(|| self.due(log)),
            Phase::Stopping => self.under_way(),
            Phase::Ended => None,
        }
    }

    pub fn begin(&mut self, job: Job) {
        let track = &mut self.tracks[job as usize];
        (track.is_asked, track.started) = (false, track.started + 1);
        self.running = Some((job, Instant::now()));
    }

    pub fn note_cut(&mut self, job: Job) {
        let track = &self.tracks[job as usize];
        track.progress.send_modify(|it| it.cut = track.started);
    }

    pub fn finish(&mut self, outcome: &Outcome) {
        let (job, began_at) = self.running.take().expect("a job is running");
        let history = &mut self.tracks[job as usize].history;
        match outcome {
            Err(error) if matches!(**error, Error::Cancelled) => return,
            Err(error) => {
                history.failures += 1;
                history.failures_in_a_row = history.failures_in_a_row.saturating_add(1);
                history.failure = Some((Arc::clone(error), Instant::now()));
            }
            Ok(()) => {
                history.successes += 1;
                (history.failures_in_a_row, history.failure) = (0, None);
            }
        }
        history.last_duration = Some(began_at.elapsed());
    }

    /// Tells those who wait for the run that has just finished.
    pub fn announce(&self, job: Job, outcome: Outcome) {
        let Track { is_asked, started, progress, .. } = &self.tracks[job as usize];
        // They are served as well by the run that it has made way for.
        let has_made_way =
            *is_asked && matches!(&outcome, Err(it) if matches!(**it, Error::Cancelled));
        if self.phase != Phase::Ended && !has_made_way {
            progress.send_modify(|it| (it.ended, it.error) = (*started, outcome.err()));
        }
    }

    fn due(&self, log: &Log) -> Option<Job> {
        let Options { append_only, rewrite_percentage, rewrite_min_bytes, .. } = self.options;
        let growth = log.bytes().saturating_sub(self.base_bytes) * 100 / self.base_bytes.max(1);
        let has_grown = rewrite_percentage > 0
            && growth >= rewrite_percentage
            && log.bytes() > rewrite_min_bytes;
        let (age, changes) = (self.saved_at.0.elapsed(), self.unsaved_changes());
        let meets_rule =
            self.options.save_rules.iter().any(|it| age >= it.age && changes >= it.changes);
        let candidates = [
            (Job::Rewrite, append_only && log.state() != State::Sound, LONGEST_URGENT_WAIT),
            (Job::Save, self.snapshot_fault().is_some(), LONGEST_URGENT_WAIT),
            (Job::Save, self.owes_handover || meets_rule, LONGEST_WAIT),
            (Job::Rewrite, append_only && has_grown, LONGEST_WAIT),
        ];
        let is_due = |&(job, is_wanted, longest): &_| is_wanted && self.has_waited(job, longest);
        candidates.into_iter().find(is_due).map(|it| it.0)
    }

    fn has_waited(&self, job: Job, longest: Duration) -> bool {
        let History { failure, failures_in_a_row, .. } = self.history(job);
        let wait = FIRST_WAIT * 2_u32.saturating_pow(failures_in_a_row.saturating_sub(1));
        failure.as_ref().is_none_or(|(_, at)| at.elapsed() >= wait.min(longest))
    }
}
