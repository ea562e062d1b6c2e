//! Every known way for the change log to miss a change, or to harm the database's other users.

mod catalog;
mod gaps;
mod servers;
mod sqlite;
mod trimming;
mod writers;

use crate::support::{Config, Database, Levee};

/// A row that the tests change.
const ANVIL: &str = "/v1/products/1";
/// A row that they leave alone. Once the log vouches for it, Levee has caught up.
const BYSTANDER: &str = "/v1/categories/1";

/// Serves the shop, with [`ANVIL`] cached and vouched for.
#[track_caller]
fn serve_vouched(db: &Database) -> Levee {
    let levee = Config::shop(db).short_staleness().serve();
    levee.cache_vouched(ANVIL);
    levee
}

/// Runs `watch status`, and returns what it says of one table.
#[track_caller]
fn status_of(db: &Database, table: &str) -> String {
    let output = db.levee(&["watch", "status"]).run();
    let line = output.stdout.lines().find(|line| line.starts_with(table));
    line.unwrap_or_else(|| panic!("no line for {table} in {output}")).into()
}

#[track_caller]
fn assert_unwatched(db: &Database, levee: &Levee, table: &str) {
    let status = status_of(db, table);
    assert!(status.contains("not watched: "), "{status}");
    levee.ages_out(&format!("/v1/{table}/1"));
}
