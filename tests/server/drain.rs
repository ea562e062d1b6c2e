//! Stopping: what has begun is finished, and nothing keeps the process alive for long.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Config, Database, Request};

on_both!(
    fn sigterm_closes_idle_connections_and_finishes_a_write(db: &Database) {
        let mut levee = Config::shop(db).serve();
        let mut idle = [(); 2].map(|()| levee.connect());
        idle[0].send(&Request::get("/v1/products/2")).was_a_miss();
        idle[1].send(&Request::get("/v1/products/2")).was_a_hit();
        let patch = Request::new("PATCH", "/v1/products/1").json(json!({"stock": 9}));
        let mut busy = levee.connect();
        busy.announce(&patch);

        levee.process.signal(Signal::TERM);

        assert!(idle.iter_mut().all(|connection| connection.is_closed_by_server()));
        levee.get("/readyz").is_error(503).has_header("connection", "close");
        busy.write(patch.body()).receive().has("stock", 9);
        assert!(busy.is_closed_by_server());
        levee.process.wait().succeeded();
        assert_eq!(db.execute("select stock from products where id = 1"), ["9"]);
    }
);

on_sqlite!(
    fn a_client_that_never_finishes_delays_the_exit_by_ten_seconds_at_most(db: &Database) {
        let levee = Config::shop(db).serve();
        let mut stuck = levee.connect();
        stuck.announce(&Request::new("PATCH", "/v1/products/1").json("{}"));
        let start = Instant::now();

        levee.stop().succeeded();

        assert!(start.elapsed() < Duration::from_secs(15));
    }

    fn an_interrupt_stops_it_cleanly_too(db: &Database) {
        let mut levee = Config::shop(db).serve();

        levee.process.signal(Signal::INT);

        levee.process.wait().succeeded();
    }
);

on_postgres!(
    fn sigterm_lets_a_load_finish(db: &Database) {
        let mut levee = Config::shop(db).serve();
        let mut idle = levee.connect();
        idle.send(&Request::get("/healthz")).has_status(200);
        let mut holder = db.begin("lock table products");
        let mut reader = levee.begin(&Request::get("/v1/products/1"));
        db.wait_for_lock_waiters(1);

        levee.process.signal(Signal::TERM);
        assert!(idle.is_closed_by_server());
        holder.execute("rollback");

        reader.receive().has("name", "anvil");
        levee.process.wait().succeeded();
    }
);
