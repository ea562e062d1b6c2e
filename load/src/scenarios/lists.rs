//! Cached lists: their rate beside nginx and the direct query, `?id=eq.7` beside `/7`, and how many
//! of them hit under writes. The turns are taken as in `hits`.

use std::cell::Cell;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::client::Client;
use crate::database::{Database, Kind};
use crate::machine::Cores;
use crate::report::{self, Target, decimal, percent, whole};
use crate::servers::levee::Levee;
use crate::servers::{Server, proxies};
use crate::settings::Settings;
use crate::table::{INITIAL_STOCK, ITEMS, Table};
use crate::wrk::{self, CONNECTIONS, Sample, Sequence, median_per_cpu_second};
use crate::{admin, peers};

const CATEGORIES: i64 = 1000;
const ROWS_PER_LIST: i64 = 20;
/// With its category, a row has about 300.
const JSON_BYTES: usize = 285;
const READS_PER_WRITE: i64 = 100;
const MIXED_READS: i64 = 200_000;
const MIXED_CLIENTS: u64 = 16;

/// A table whose rows are dealt out to categories, 20 to each.
#[derive(Clone, Copy)]
struct Shop {
    table: Table,
    categories: i64,
}

impl Shop {
    async fn create(self, kind: Kind, core: Option<usize>) -> Result<Database> {
        let database = Database::create(kind, &[self.table], core).await?;
        let mut connection = database.connect().await?;
        let deal = format!(
            "alter table {ITEMS} add category bigint;
             update {ITEMS} set category = (id - 1) % {} + 1;
             create index by_category on {ITEMS} (category, id)",
            self.categories
        );
        connection.execute(&deal).await?;
        connection.settle().await?;
        Ok(database)
    }

    fn path(category: i64) -> String {
        format!("/v1/{ITEMS}?category=eq.{category}&order=id&limit={ROWS_PER_LIST}")
    }

    fn json(self, category: i64) -> String {
        let keys = (0..ROWS_PER_LIST).map(|place| place * self.categories + category);
        let rows = keys.map(|key| {
            self.table.json(key, INITIAL_STOCK).replace('}', &format!(",\"category\":{category}}}"))
        });
        format!("[{}]", Vec::from_iter(rows).join(","))
    }

    /// Reads and checks every list. Returns how many were not hits.
    async fn read(self, server: &Server) -> Result<usize> {
        let (mut client, mut misses) = (Client::connect(server.address).await?, 0);
        for category in 1..=self.categories {
            let response = client.get(&Self::path(category)).await?;
            let is_right =
                response.status == 200 && response.body() == self.json(category).as_bytes();
            ensure!(is_right, server.failure(&format!("gave a wrong list of category {category}")));
            misses += usize::from(!response.hit);
        }
        Ok(misses)
    }

    /// Starts Levee with every list cached.
    async fn serve(self, levee: &Levee, core: Option<usize>) -> Result<Server> {
        let server = levee.serve(core).await?;
        self.read(&server).await?;
        ensure!(self.read(&server).await? == 0, server.failure("missed lists when warm"));
        Ok(server)
    }
}

pub async fn run(settings: &Settings) -> Result<()> {
    let cores = Cores::choose()?;
    let (core, categories) = (Some(cores.server), settings.scaled(CATEGORIES));
    let shop = Shop { table: Table::items(categories * ROWS_PER_LIST, JSON_BYTES), categories };
    let databases =
        [shop.create(Kind::Postgres, core).await?, shop.create(Kind::Sqlite, core).await?];
    let init = |database| Levee::init_with(settings, database, &["--table", ITEMS, "--writable"]);
    let levees = [init(&databases[0])?, init(&databases[1])?];

    report::section(
        "Lists",
        &format!(
            "{} lists of {ROWS_PER_LIST} rows and {} bytes, Zipf-distributed, {CONNECTIONS} \
             connections, the server on one core and wrk on another.",
            whole(categories as f64),
            whole(shop.json(categories).len() as f64),
        ),
    );
    compare_rates(settings, shop, &databases[0], &levees, &cores).await?;
    let mut shares = Vec::new();
    for (database, levee) in databases.iter().zip(&levees) {
        eprintln!("Reading and writing on {}", database.kind().name());
        let server = shop.serve(levee, core).await?;
        let share = hit_share(shop, &server, database, settings.scaled(MIXED_READS)).await?;
        let verdict = Target::AtLeast(95.0).judge(share * 100.0);
        shares.push([format!("Levee on {}", database.kind().name()), percent(share), verdict]);
    }
    report::table(["With 1 write per 100 reads", "Lists that hit", "Target"], shares);
    Ok(())
}

async fn compare_rates(
    settings: &Settings,
    shop: Shop,
    postgres: &Database,
    levees: &[Levee; 2],
    cores: &Cores,
) -> Result<()> {
    let core = Some(cores.server);
    let sequence = |count, path: &dyn Fn(i64) -> String, least_bytes| {
        Sequence::new(settings, wrk::skewed(count)?.into_iter().map(path), least_bytes, cores.load)
    };
    let lists = sequence(shop.categories, &Shop::path, JSON_BYTES * ROWS_PER_LIST as usize)?;
    let by_path = sequence(shop.table.rows, &|key| shop.table.path(key), JSON_BYTES)?;
    let by_filter =
        sequence(shop.table.rows, &|key| format!("/v1/{ITEMS}?id=eq.{key}"), JSON_BYTES)?;

    eprintln!("Warming the rivals");
    let origin = shop.serve(&levees[0], core).await?;
    let nginx = proxies::nginx(&origin, core).await?;
    shop.read(&nginx).await?;
    // With the origin gone a miss is an error, so every answer from here on is a hit.
    drop(origin);
    let direct = peers::start_rest(postgres, None, core).await?;
    for rival in [&nginx, &direct] {
        shop.read(rival).await?;
    }

    let mut samples: [Vec<Sample>; 6] = Default::default();
    for turn in settings.turns(samples.len()) {
        eprintln!("Measuring {}", CONTENDERS[turn]);
        samples[turn].push(match turn {
            0 | 1 => lists.measure(&shop.serve(&levees[turn], core).await?, None).await?,
            2 => lists.measure(&nginx, None).await?,
            3 => lists.measure(&direct, postgres.server()).await?,
            _ => {
                let server = levees[0].serve(core).await?;
                admin::warm(server.address, shop.table).await?;
                if turn == 4 { &by_path } else { &by_filter }.measure(&server, None).await?
            }
        });
    }
    wrk::print_table(CONTENDERS.into_iter().zip(samples.iter().map(Vec::as_slice)));
    let ratios = [(0, 2, 1.5), (1, 2, 1.5), (0, 3, 10.0), (1, 3, 10.0), (5, 4, 0.8)];
    let ratios = ratios.map(|(one, other, factor)| {
        let ratio = median_per_cpu_second(&samples[one]) / median_per_cpu_second(&samples[other]);
        let names = format!("{}, to {}", CONTENDERS[one], CONTENDERS[other]);
        [names, decimal(ratio), Target::AtLeast(factor).judge(ratio)]
    });
    report::table(["Requests per CPU-second", "Ratio", "Target"], ratios);
    Ok(())
}

const CONTENDERS: [&str; 6] = [
    "Levee on Postgres",
    "Levee on SQLite",
    "nginx `proxy_cache`",
    "axum, sqlx and Postgres",
    "a row as `/7`",
    "a row as `?id=eq.7`",
];

/// Reads lists evenly, which is harder than with a skew. Of the writes, half go through Levee and
/// change a row's stock, and half go around it and move a row to another category.
async fn hit_share(shop: Shop, server: &Server, database: &Database, reads: i64) -> Result<f64> {
    let (done, hits) = (&Cell::new(0), &Cell::new(0));
    let client = |seed| async move {
        let (mut client, mut outside) =
            (Client::connect(server.address).await?, database.connect().await?);
        let mut random = StdRng::seed_from_u64(seed);
        while done.get() < reads {
            let turn = done.replace(done.get() + 1);
            let (key, category) =
                (random.random_range(shop.table.keys()), random.random_range(1..=shop.categories));
            if turn % (2 * READS_PER_WRITE) == 0 {
                let response =
                    client.patch(&shop.table.path(key), &format!("{{\"stock\":{turn}}}")).await?;
                ensure!(response.status == 200, "a write was answered with {}", response.status);
            } else if turn % READS_PER_WRITE == 0 {
                let sql = format!("update {ITEMS} set category = {category} where id = $1");
                outside.update_row(&sql, key).await?;
            }
            let response =
                client.get(&Shop::path(random.random_range(1..=shop.categories))).await?;
            ensure!(response.status == 200, "a list was answered with {}", response.status);
            hits.set(hits.get() + i64::from(response.hit));
        }
        Ok(())
    };
    let clients = try_join_all((0..MIXED_CLIENTS).map(client)).await;
    clients.with_context(|| server.failure("failed under reads and writes"))?;
    Ok(hits.get() as f64 / reads as f64)
}
