//! Warm reads by key: Levee beside what one would use in its place.
//!
//! Every server shares one core, so none may be busy outside its turn. The peers are quiet when
//! idle and start once. Levee polls, so it is started and warmed for each of its turns.

use anyhow::{Result, ensure};

use crate::client::{self, Client};
use crate::database::{Database, Kind};
use crate::machine::Cores;
use crate::peers;
use crate::report::{self, Target, decimal};
use crate::servers::levee::Levee;
use crate::servers::{Server, proxies, valkey};
use crate::settings::Settings;
use crate::table::{INITIAL_STOCK, Table};
use crate::usage::CpuMeter;
use crate::wrk::{self, Sample, Workload, median_per_cpu_second};

const ROWS: i64 = 10_000;
const JSON_BYTES: usize = 300;

/// Levee on one kind of database.
struct Subject<'a> {
    name: String,
    levee: Levee,
    database: &'a Database,
    samples: Vec<Sample>,
    /// The same rounds, charged for the database server's answers to the polls too.
    samples_with_database: Vec<Sample>,
}

impl<'a> Subject<'a> {
    fn new(settings: &Settings, database: &'a Database, table: Table) -> Result<Self> {
        Ok(Self {
            name: format!("Levee on {}", database.kind().name()),
            levee: Levee::init(settings, database, table)?,
            database,
            samples: Vec::new(),
            samples_with_database: Vec::new(),
        })
    }

    async fn measure(&mut self, workload: &Workload, core: Option<usize>) -> Result<()> {
        eprintln!("Measuring {}", self.name);
        let server = self.levee.serve(core).await?;
        client::warm(&server, workload.table).await?;
        let database_meter = CpuMeter::start(self.database.server())?;
        let sample = workload.measure(&server, None).await?;
        self.samples.push(sample);
        self.samples_with_database.push(sample.charged(database_meter.seconds()?));
        Ok(())
    }
}

struct Rival<'a> {
    name: String,
    server: Server,
    /// The server that it reads from, whose CPU time counts too.
    backend: Option<&'a Server>,
    /// How many times its requests per CPU-second Levee must reach.
    factor: f64,
    samples: Vec<Sample>,
}

impl Rival<'_> {
    async fn measure(&mut self, workload: &Workload) -> Result<()> {
        eprintln!("Measuring {}", self.name);
        let sample = workload.measure(&self.server, self.backend).await?;
        self.samples.push(sample);
        Ok(())
    }
}

pub async fn run(settings: &Settings) -> Result<()> {
    let cores = Cores::choose()?;
    let core = Some(cores.server);
    let table = Table::items(settings.scaled(ROWS), JSON_BYTES);
    let workload = Workload::new(settings, table, cores.load)?;
    let postgres = Database::create(Kind::Postgres, &[table], core).await?;
    let sqlite = Database::create(Kind::Sqlite, &[table], core).await?;
    let cache = valkey::start(core).await?;
    let mut subjects =
        [Subject::new(settings, &postgres, table)?, Subject::new(settings, &sqlite, table)?];
    let mut rivals = start_rivals(&subjects[0], &cache, table, core).await?;

    for turn in settings.turns(subjects.len() + rivals.len()) {
        match turn.checked_sub(subjects.len()) {
            None => subjects[turn].measure(&workload, core).await?,
            Some(rival) => rivals[rival].measure(&workload).await?,
        }
    }
    print(&workload, &subjects, &rivals);
    Ok(())
}

/// Starts and warms the rivals, and checks that each answers as Levee does.
async fn start_rivals<'a>(
    on_postgres: &Subject<'a>,
    cache: &'a Server,
    table: Table,
    core: Option<usize>,
) -> Result<[Rival<'a>; 6]> {
    eprintln!("Warming the rivals");
    let origin = on_postgres.levee.serve(core).await?;
    client::warm(&origin, table).await?;
    let hit = middle_response(&origin, table).await?;
    let bare = peers::start_bare(&hit, core).await?;
    let replayed = middle_response(&bare, table).await?;
    ensure!(replayed == hit, "the bare loop does not send Levee's bytes");

    let nginx = proxies::nginx(&origin, core).await?;
    let tuned_varnish = proxies::tuned_varnish(&origin, core).await?;
    let stock_varnish = proxies::stock_varnish(&origin, core).await?;
    let caches = [&nginx, &tuned_varnish, &stock_varnish];
    for proxy in caches {
        client::read(proxy, table, table.keys()).await?;
    }
    // With the origin gone a miss is an error, so every answer from here on is a hit.
    drop(origin);
    for proxy in caches {
        client::read(proxy, table, table.keys()).await?;
    }

    let postgres = on_postgres.database;
    let aside = peers::start_rest(postgres, Some(cache), core).await?;
    client::warm(&aside, table).await?;
    let direct = peers::start_rest(postgres, None, core).await?;
    client::read(&direct, table, table.keys()).await?;

    let rival = |name: &str, server, backend, factor| Rival {
        name: name.to_owned(),
        server,
        backend,
        factor,
        samples: Vec::new(),
    };
    let aside_name = format!("axum and {}", valkey::installed().name);
    Ok([
        rival("Bare socket loop", bare, None, 0.85),
        rival("nginx `proxy_cache`", nginx, None, 1.6),
        rival("Varnish, tuned", tuned_varnish, None, 3.0),
        rival("Varnish, stock", stock_varnish, None, 3.0),
        rival(&aside_name, aside, Some(cache), 1.5),
        rival("axum, sqlx and Postgres", direct, postgres.server(), 10.0),
    ])
}

/// The exact bytes that `server` sends for the middle row.
async fn middle_response(server: &Server, table: Table) -> Result<Vec<u8>> {
    let mut client = Client::connect(server.address).await?;
    let response = client.get_row(table, table.rows / 2, INITIAL_STOCK).await?;
    Ok(response.bytes)
}

fn print(workload: &Workload, subjects: &[Subject; 2], rivals: &[Rival]) {
    let [on_postgres, on_sqlite] = subjects;
    report::section("Hits", &workload.describe());
    let own_rows = [
        (on_postgres.name.as_str(), &on_postgres.samples[..]),
        ("The same, counting Postgres's side of the polling", &on_postgres.samples_with_database),
        (&on_sqlite.name, &on_sqlite.samples),
    ];
    let rival_rows = rivals.iter().map(|rival| (rival.name.as_str(), &rival.samples[..]));
    wrk::print_table(own_rows.into_iter().chain(rival_rows));

    let headings = [
        "Times the requests per CPU-second of",
        &on_postgres.name,
        "Target",
        &on_sqlite.name,
        "Target",
    ];
    let ratios = rivals.iter().map(|rival| {
        let target = Target::AtLeast(rival.factor);
        let [postgres_ratio, sqlite_ratio] = subjects.each_ref().map(|subject| {
            median_per_cpu_second(&subject.samples) / median_per_cpu_second(&rival.samples)
        });
        [
            rival.name.clone(),
            decimal(postgres_ratio),
            target.judge(postgres_ratio),
            decimal(sqlite_ratio),
            target.judge(sqlite_ratio),
        ]
    });
    report::table(headings, ratios);
}
