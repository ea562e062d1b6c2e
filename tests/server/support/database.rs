//! A fresh database for each test, with a directory to run Levee in.
//!
//! It starts as a small shop: categories 1 and 2, and products 1 to 3.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Program, Session, from_runner, wait_until};

/// The password of every role that a test makes.
pub const PASSWORD: &str = "correct-horse-battery";

const SHOP: &str = "
    create table categories (id integer primary key, name text not null unique);
    create table products (
        id integer primary key,
        name text not null,
        stock integer not null default 0 check (stock >= 0),
        category_id integer references categories on delete cascade
    );
    insert into categories values (1, 'tools'), (2, 'toys');
    insert into products values (1, 'anvil', 10, 1), (2, 'bucket', 20, 1), (3, 'kite', 30, 2);
";

pub struct Database {
    directory: TempDir,
    postgres: Option<Postgres>,
}

/// A database and its owner, a plain role of the same name.
struct Postgres {
    name: String,
    address: String,
    superuser_url: String,
}

impl Database {
    pub fn sqlite() -> Self {
        Self::with_shop(None)
    }

    /// A database on the server that all tests share.
    pub fn postgres() -> Self {
        Self::on_server(&from_runner("LEVEE_TEST_POSTGRES"))
    }

    pub fn on_server(superuser_url: &str) -> Self {
        let name = format!("test_{:016x}", rand::random::<u64>());
        let mut superuser = Session::open(superuser_url);
        superuser.execute(&format!("create role {name} login password '{PASSWORD}'"));
        superuser.execute(&format!("create database {name} owner {name}"));
        Self::with_shop(Some(Postgres {
            name,
            address: address_in(superuser_url).into(),
            superuser_url: superuser_url.into(),
        }))
    }

    fn with_shop(postgres: Option<Postgres>) -> Self {
        let directory = TempDir::new().unwrap();
        let database = Self { directory, postgres };
        database.execute(SHOP);
        database
    }

    /// Chooses between two spellings of the same thing.
    pub fn pick<T>(&self, postgres: T, sqlite: T) -> T {
        match self.postgres {
            Some(_) => postgres,
            None => sqlite,
        }
    }

    pub fn url(&self) -> String {
        match &self.postgres {
            Some(postgres) => postgres.url_for(&postgres.name),
            None => format!("sqlite://{}", self.path("shop.db").display()),
        }
    }

    /// The URL with another `host:port`, such as a proxy's.
    pub fn url_at(&self, address: &str) -> String {
        self.url().replace(self.address(), address)
    }

    pub fn address(&self) -> &str {
        &self.server().address
    }

    /// The name of the Postgres database and of its owner.
    pub fn name(&self) -> &str {
        &self.server().name
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.directory().join(file)
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }

    /// How many objects of Levee's the database holds.
    pub fn traces_of_levee(&self) -> usize {
        self.count(self.pick(
            "(select from pg_namespace where nspname = 'levee'
              union all select from pg_trigger where tgname like '%levee%') as traces",
            "sqlite_schema where name like '%levee%'",
        ))
    }

    pub fn log_table(&self) -> &'static str {
        self.pick("levee.change_log", "_levee_change_log")
    }

    /// The `levee` binary, to be run in this database's directory.
    pub fn levee(&self, arguments: &[&str]) -> Program {
        Program::levee(self.directory(), arguments)
    }

    pub fn session(&self) -> Session {
        Session::open(&self.url())
    }

    /// A session with a transaction open in which `sql` has run.
    #[track_caller]
    pub fn begin(&self, sql: &str) -> Session {
        let mut session = self.session();
        session.execute(&format!("begin; {sql}"));
        session
    }

    pub fn superuser(&self) -> Session {
        let server = self.server();
        let path = format!("/{}?", server.name);
        Session::open(&server.superuser_url.replace("/postgres?", &path))
    }

    /// Makes the role `NAME_guest`, grants it `privileges` and returns its URL.
    pub fn guest(&self, privileges: &str) -> String {
        let role = format!("{}_guest", self.name());
        self.superuser().execute(&format!(
            "create role {role} login password '{PASSWORD}'; grant {privileges} to {role}"
        ));
        self.server().url_for(&role)
    }

    /// Runs statements on a connection of their own, and returns the first column of their rows.
    #[track_caller]
    pub fn execute(&self, sql: &str) -> Vec<String> {
        self.session().execute(sql)
    }

    #[track_caller]
    pub fn count(&self, from: &str) -> usize {
        let count = self.execute(&format!("select count(*) from {from}"));
        count[0].parse().unwrap()
    }

    /// Waits until so many Postgres sessions of this database are queued for a lock.
    #[track_caller]
    pub fn wait_for_lock_waiters(&self, count: usize) {
        let waiters =
            "pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        wait_until("sessions wait for a lock", || self.count(waiters) >= count);
    }

    /// Adds products until their ids run from 1 to `last`.
    pub fn add_products_up_to(&self, last: usize) {
        self.execute(&format!(
            "with recursive ids (id) as (select 4 union all select id + 1 from ids where id < {last})
             insert into products (id, name) select id, 'product ' || id from ids"
        ));
    }

    fn server(&self) -> &Postgres {
        self.postgres.as_ref().expect("this needs Postgres")
    }
}

impl Postgres {
    fn url_for(&self, role: &str) -> String {
        let Self { name, address, .. } = self;
        format!("postgres://{role}:{PASSWORD}@{address}/{name}?sslmode=disable")
    }
}

impl Drop for Postgres {
    /// Frees the disk early. The whole server is thrown away in the end, so failure is harmless.
    fn drop(&mut self) {
        if let Ok(mut superuser) = Session::try_open(&self.superuser_url) {
            let _ = superuser.try_execute(&format!("drop database {} with (force)", self.name));
        }
    }
}

/// The `host:port` of a Postgres URL.
pub(super) fn address_in(url: &str) -> &str {
    url.split(['@', '/']).nth(3).expect("a URL with a user")
}
