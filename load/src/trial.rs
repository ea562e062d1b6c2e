//! One run of a defence's scenario: what the clients and Postgres saw, and the figures drawn from it.

use std::fs;

use anyhow::{Result, ensure};

use crate::chart::{Chart, Panel, Scale};
use crate::clock::{ALWAYS, Period};
use crate::k6::{Answer, Log, Outcome};
use crate::monitor::{Monitor, Sample};
use crate::report::{self, Target, decimal, whole};
use crate::settings::Settings;
use crate::statistics::percentile;

pub const NONE: Target = Target::Exactly(0.0);
/// The default of `database.max_connections`.
const BUDGET: Target = Target::AtMost(10.0);
/// The seconds that one point of a chart may cover, and the most points in a line.
const BIN_SECONDS: [f64; 4] = [0.25, 0.5, 1.0, 2.0];
const MOST_BINS: f64 = 90.0;

struct Figure {
    name: String,
    value: f64,
    target: Option<Target>,
}

pub struct Trial {
    name: &'static str,
    period: Period,
    answers: Vec<Answer>,
    samples: Vec<Sample>,
    unsent: f64,
    figures: Vec<Figure>,
    events: Vec<(&'static str, Period)>,
}

impl Trial {
    /// Ends a run that began at `start`.
    pub async fn end(
        name: &'static str,
        start: f64,
        monitor: Monitor,
        logs: impl IntoIterator<Item = Log>,
    ) -> Result<Self> {
        let (mut answers, mut unsent) = (Vec::new(), 0.0);
        for log in logs {
            answers.extend(log.answers.into_iter().filter(|answer| answer.sent >= start));
            unsent += log.unsent;
        }
        let samples = monitor.finish().await?;
        let received = answers.iter().map(|answer| answer.received);
        let queried = samples.iter().filter(|sample| sample.queries > 0.0).map(|sample| sample.at);
        let end = received.chain(queried).fold(start, f64::max);
        Ok(Self {
            name,
            period: start..end,
            answers,
            samples,
            unsent,
            figures: Vec::new(),
            events: Vec::new(),
        })
    }

    /// The answers to the requests that were sent during `period`.
    pub fn answers(&self, period: &Period) -> impl Iterator<Item = &Answer> {
        self.answers.iter().filter(|answer| period.contains(&answer.sent))
    }

    /// The same, of one kind of client.
    pub fn answers_to(&self, role: &str, period: &Period) -> impl Iterator<Item = &Answer> {
        self.answers(period).filter(move |answer| answer.role == role)
    }

    pub fn errors(&self) -> f64 {
        count(self.answers(&ALWAYS), Answer::is_error)
    }

    pub fn queries(&self, period: &Period) -> f64 {
        self.total(period, |sample| sample.queries)
    }

    /// How many rows those queries returned.
    pub fn rows(&self, period: &Period) -> f64 {
        self.total(period, |sample| sample.rows)
    }

    fn total(&self, period: &Period, part: fn(&Sample) -> f64) -> f64 {
        self.samples.iter().filter(|sample| period.contains(&sample.at)).map(part).sum()
    }

    pub fn show(&mut self, name: impl ToString, value: f64) {
        self.figures.push(Figure { name: name.to_string(), value, target: None });
    }

    pub fn judge(&mut self, name: impl ToString, value: f64, target: Target) {
        self.figures.push(Figure { name: name.to_string(), value, target: Some(target) });
    }

    /// Holds the p99 of `role` during `trouble` to twice that during `calm`.
    pub fn judge_p99(&mut self, role: &str, calm: &Period, trouble: &Period) {
        let [calm, trouble] = [calm, trouble].map(|it| latency(self.answers_to(role, it), 0.99));
        self.show("p99 when calm, ms", calm);
        self.show("p99 under stress, ms", trouble);
        self.judge("Times the calm p99", trouble / calm, Target::AtMost(2.0));
    }

    /// Shades `period` in the chart.
    pub fn mark(&mut self, label: &'static str, period: Period) {
        self.events.push((label, period));
    }

    pub fn seconds(&self) -> f64 {
        self.period.end - self.period.start
    }

    fn add_common_figures(&mut self) {
        self.show("k6: requests", self.answers.len() as f64);
        self.show("k6: requests not sent for lack of a free client", self.unsent);
        for (name, outcome) in [("503s", Outcome::Refused), ("other failures", Outcome::Failed)] {
            self.show(
                format!("k6: {name}"),
                count(self.answers(&ALWAYS), |it| it.outcome == outcome),
            );
        }
        self.show("k6: p50, ms", latency(self.answers(&ALWAYS), 0.5));
        self.show("k6: p99, ms", latency(self.answers(&ALWAYS), 0.99));
        self.show("Postgres: queries in the whole run", self.queries(&ALWAYS));
        let connections = self.samples.iter().map(|sample| sample.connections).fold(0.0, f64::max);
        self.judge("Postgres: most connections", connections, BUDGET);
    }

    /// A point in the middle of each whole bin.
    fn line(&self, bin: f64, measure: impl Fn(&Self, &Period) -> f64) -> Vec<(f64, f64)> {
        let point = |index| {
            let from = f64::from(index) * bin;
            let start = self.period.start + from;
            (from + bin / 2.0, measure(self, &(start..start + bin)))
        };
        (0..(self.seconds() / bin).round() as u32).map(point).collect()
    }
}

pub fn count<'a>(answers: impl Iterator<Item = &'a Answer>, test: impl Fn(&Answer) -> bool) -> f64 {
    answers.filter(|answer| test(answer)).count() as f64
}

/// In milliseconds. Of no answers it is not a number, which misses every target.
pub fn latency<'a>(answers: impl Iterator<Item = &'a Answer>, fraction: f64) -> f64 {
    let milliseconds: Vec<f64> = answers.map(|answer| answer.milliseconds).collect();
    if milliseconds.is_empty() { f64::NAN } else { percentile(milliseconds, fraction) }
}

/// Prints a scenario's section and draws its chart. The last trial is the one that is judged.
pub fn present(
    settings: &Settings,
    name: &str,
    title: &str,
    introduction: &str,
    trials: &mut [Trial],
) -> Result<()> {
    // Or a count of nothing could mean that Levee's queries were not recognised.
    let saw_queries = trials.iter().any(|trial| trial.queries(&ALWAYS) > 0.0);
    ensure!(saw_queries, "pg_stat_statements counted no query on the table in any run");
    trials.iter_mut().for_each(Trial::add_common_figures);
    let judged = &trials[trials.len() - 1];

    report::section(title, &format!("{introduction} One run of each."));
    let names = trials.iter().map(|trial| trial.name);
    let headings: Vec<&str> = ["Figure"].into_iter().chain(names).chain(["Target"]).collect();
    let rows = judged.figures.iter().map(|figure| {
        let values = trials.iter().map(|trial| {
            let own = trial.figures.iter().find(|it| it.name == figure.name);
            own.map(|it| cell(it.value)).unwrap_or_default()
        });
        let verdict = figure.target.map(|it| it.judge(figure.value)).unwrap_or_default();
        [figure.name.clone()].into_iter().chain(values).chain([verdict]).collect()
    });
    report::table_of_any_width(&headings, rows);

    let path = settings.chart_directory().join(format!("{name}.svg"));
    fs::create_dir_all(settings.chart_directory())?;
    fs::write(&path, chart(title, trials, judged).render())?;
    eprintln!("Drew {}", path.display());
    Ok(())
}

fn cell(value: f64) -> String {
    match value {
        _ if value.is_nan() => "none".to_owned(),
        _ if value.fract() == 0.0 || value >= 1000.0 => whole(value),
        _ => decimal(value),
    }
}

fn chart<'a>(title: &'a str, trials: &[Trial], judged: &Trial) -> Chart<'a> {
    let seconds = trials.iter().map(Trial::seconds).fold(0.0, f64::max);
    let bin = BIN_SECONDS.into_iter().find(|bin| seconds / bin <= MOST_BINS);
    let bin = bin.unwrap_or(seconds / MOST_BINS);
    let panel = |title, scale, measure: &dyn Fn(&Trial, &Period) -> f64| Panel {
        title,
        scale,
        lines: trials.iter().map(|trial| trial.line(bin, measure)).collect(),
    };
    let mut panels = vec![
        panel("Queries a second at Postgres", Scale::Linear, &|trial, it| trial.queries(it) / bin),
        panel("p99 latency, ms", Scale::Logarithmic, &|trial, it| latency(trial.answers(it), 0.99)),
    ];
    if trials.iter().any(|trial| trial.errors() > 0.0) {
        let errors = |trial: &Trial, it: &Period| count(trial.answers(it), Answer::is_error) / bin;
        panels.push(panel("Requests refused or failed a second", Scale::Linear, &errors));
    }
    let origin = judged.period.start;
    let events =
        judged.events.iter().map(|(label, it)| (*label, it.start - origin..it.end - origin));
    let names = trials.iter().map(|trial| trial.name).collect();
    Chart { title, seconds, names, panels, events: events.collect() }
}
