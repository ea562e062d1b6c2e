//! One product is bought without pause while a crowd reads it.
//!
//! A purchase inserts an order through Levee, and a trigger takes one from the stock. So a read is
//! outdated if its stock leaves out any purchase that was answered before the read was sent.

use anyhow::Result;

use super::{JSON_BYTES, NO_CACHE, OFF, ON, Shop};
use crate::clock::ALWAYS;
use crate::database::Database;
use crate::k6::{Answer, Script};
use crate::monitor::Monitor;
use crate::report::{Target, whole};
use crate::servers::levee::{Levee, Overrides};
use crate::settings::Settings;
use crate::table::{INITIAL_STOCK, Table};
use crate::trial::{self, NONE, Trial, count, latency};

const READERS: i64 = 1_000;
const PURCHASES_PER_SECOND: i64 = 500;
const CALM_SECONDS: f64 = 2.0;
const SALE_SECONDS: f64 = 6.0;
const ORDERS_SQL: &str = "
    create table orders (id bigint generated always as identity primary key, item bigint not null);
    create function sell() returns trigger language plpgsql as $$
        begin update items set stock = stock - 1 where id = new.item; return null; end $$;
    create trigger sell after insert on orders for each row execute function sell()";

pub async fn run(settings: &Settings) -> Result<()> {
    let table = Table::items(1_000, JSON_BYTES);
    let database = Database::counting(&[table], None).await?;
    database.connect().await?.execute(ORDERS_SQL).await?;
    let levee = Levee::init_with(settings, &database, &["--all", "--writable"])?;
    let shop = Shop { table, levee, database };
    let mut trials =
        [sell(settings, &shop, OFF, NO_CACHE).await?, sell(settings, &shop, ON, &[]).await?];
    let introduction = format!(
        "One product is bought through Levee {} times a second for {SALE_SECONDS} s, while {} \
         clients each read it once a second. Off is no cache.",
        settings.scaled(PURCHASES_PER_SECOND),
        whole(settings.scaled(READERS) as f64)
    );
    trial::present(settings, "flash-sale", "A flash sale", &introduction, &mut trials)
}

async fn sell(
    settings: &Settings,
    shop: &Shop,
    name: &'static str,
    overrides: Overrides<'_>,
) -> Result<Trial> {
    let restock = format!("update items set stock = {INITIAL_STOCK} where id = $1");
    shop.database.connect().await?.update_row(&restock, 1).await?;
    let server = shop.serve(overrides, None).await?;
    let rate = settings.scaled(PURCHASES_PER_SECOND);
    let monitor = Monitor::start(&shop.database).await?;
    let script = Script::new("flash-sale.js", &server, None)
        .set("CLIENTS", settings.scaled(READERS))
        .set("RATE", rate)
        .set("DELAY", CALM_SECONDS)
        .set("DURATION", SALE_SECONDS);
    let clients = script.start().await?;
    let sale = clients.start + CALM_SECONDS..clients.start + CALM_SECONDS + SALE_SECONDS;

    let mut trial = Trial::end(name, clients.start, monitor, [clients.finish().await?]).await?;
    let purchases = trial.answers_to("buyer", &ALWAYS).filter(|it| !it.is_error());
    let mut sold_at: Vec<f64> = purchases.map(|it| it.received).collect();
    sold_at.sort_by(f64::total_cmp);
    let outdated = count(trial.answers_to("reader", &ALWAYS), |read| is_outdated(read, &sold_at));
    trial.judge(
        "Purchases a second",
        sold_at.len() as f64 / SALE_SECONDS,
        Target::AtLeast(rate as f64),
    );
    trial.judge("Errors", trial.errors(), NONE);
    trial.judge("Outdated rows", outdated, NONE);
    trial.show("p99 of purchases, ms", latency(trial.answers_to("buyer", &sale), 0.99));
    trial
        .show("p99 of reads during the sale, ms", latency(trial.answers_to("reader", &sale), 0.99));
    trial.mark("sale", sale);
    Ok(trial)
}

/// `sold_at` is in order.
fn is_outdated(read: &Answer, sold_at: &[f64]) -> bool {
    let sold_before = sold_at.partition_point(|&sold| sold <= read.sent);
    read.stock > (INITIAL_STOCK - sold_before as i64) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k6::Outcome;

    #[test]
    fn a_read_must_show_the_purchases_before_it_and_may_show_later_ones() {
        let shows = |sold: i64| Answer {
            role: "reader".to_owned(),
            sent: 2.5,
            received: 3.5,
            milliseconds: 1e3,
            outcome: Outcome::Hit,
            stock: (INITIAL_STOCK - sold) as f64,
        };
        let verdicts = [1, 2, 3].map(|sold| is_outdated(&shows(sold), &[1.0, 2.0, 3.0]));
        assert_eq!(verdicts, [true, false, false]);
    }
}
