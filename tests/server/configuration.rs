//! Settings from the file and the environment, and how a start that cannot work ends.

use std::fs;
use std::net::TcpListener;

use crate::support::{Config, Database, Levee, PASSWORD, Proxy, Session, from_runner};

const MINIMAL: &str = "[database]\nurl = \"sqlite://shop.db\"\n\n[resources.products]\n";

/// Every way to reach a database that has been named in `levee.toml` or on the command line.
fn commands(url: &str) -> [Vec<&str>; 5] {
    [
        vec!["serve"],
        vec!["check"],
        vec!["watch", "install"],
        vec!["watch", "remove", "--database", url],
        vec!["init", "--database", url, "--all", "--output", "other.toml"],
    ]
}

#[track_caller]
fn assert_every_command_fails(db: &Database, url: &str, saying: &str) {
    Config::shop(db).set("database.url", url).set("database.query_timeout", "5s").write();
    for command in commands(url) {
        db.levee(&command).run().failed().says(saying).never_says(PASSWORD);
    }
}

fn tls_url(db: &Database, host: &str, parameters: &str) -> String {
    let address = db.address().replace("127.0.0.1", host);
    db.url_at(&address).replace("sslmode=disable", parameters)
}

fn verify_full() -> String {
    let authority = from_runner("LEVEE_TEST_POSTGRES_CA");
    format!("sslmode=verify-full&sslrootcert={authority}")
}

on_sqlite!(
    fn a_file_with_a_byte_order_mark_and_crlf_is_read(db: &Database) {
        fs::write(db.path("levee.toml"), format!("\u{feff}{}", MINIMAL.replace('\n', "\r\n")))
            .unwrap();

        Levee::start(db.levee(&["serve"])).get("/v1/products/1").has("name", "anvil");
    }

    fn the_environment_overrides_the_file_and_adds_to_it(db: &Database) {
        fs::write(db.path("levee.toml"), MINIMAL.replace("shop.db", "elsewhere.db")).unwrap();
        let serve = db
            .levee(&["serve"])
            .env("LEVEE_DATABASE__URL", &db.url())
            .env("LEVEE_DATABASE__MAX_CONNECTIONS", "3")
            .env("LEVEE_CACHE__ENABLED", "false")
            .env("LEVEE_RESOURCES__CATEGORIES__WRITABLE", "true")
            .env("LEVEE_NOT_A_SETTING", "ignored");

        let levee = Levee::start(serve);

        levee.delete("/v1/categories/2").has_status(204);
        levee.get("/v1/products/1").has_status(200);
        assert!(!levee.get("/v1/products/1").is_hit());
    }

    fn a_missing_file_points_to_init(db: &Database) {
        db.levee(&["serve"]).run().failed().says("levee.toml").says("levee init");
    }

    fn an_unknown_key_or_broken_toml_is_reported_with_its_line(db: &Database) {
        for (line, named) in [
            ("writeable = true", "writeable"),
            ("writable = yes", "levee.toml"),
            ("[cahce]", "cahce"),
        ] {
            fs::write(db.path("levee.toml"), format!("{MINIMAL}{line}\n")).unwrap();

            db.levee(&["serve"]).run().failed().says(named).says("line 5");
        }
    }

    fn a_wrong_value_is_reported_with_its_setting(db: &Database) {
        for (setting, value) in [
            ("http.listen", toml::Value::from("nowhere")),
            ("http.max_body", "big".into()),
            ("database.url", "mysql://localhost/shop".into()),
            ("database.max_connections", 1.into()),
            ("database.query_timeout", "0s".into()),
            ("database.poll_interval", 5.into()),
            ("cache.memory", "-1mb".into()),
            ("cache.ttl", "soon".into()),
            ("cache.ttl_jitter", (-0.5).into()),
            ("resources.products.max_staleness", "never".into()),
        ] {
            Config::shop(db).set(setting, value).write();

            db.levee(&["check"]).run().failed().says(setting.rsplit('.').next().unwrap());
        }
    }

    fn a_wrong_variable_is_reported_with_its_name(db: &Database) {
        Config::shop(db).write();

        for (name, value) in [("LEVEE_CACHE__TTL", "soon"), ("LEVEE_CACHE__TLL", "1m")] {
            db.levee(&["check"]).env(name, value).run().failed().says(name);
        }
    }

    fn a_listener_without_credentials_must_be_on_loopback(db: &Database) {
        Config::shop(db).set("http.listen", "0.0.0.0:0").write();

        db.levee(&["serve"]).run().failed().says("loopback").never_says("listening on");
    }

    fn a_port_in_use_is_reported_with_the_setting_to_change(db: &Database) {
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = taken.local_addr().unwrap().to_string();
        Config::shop(db).set("http.listen", address.as_str()).write();

        db.levee(&["serve"]).run().failed().says(&address).says("listen");
    }

    fn a_mistyped_sqlite_path_is_reported_and_not_created(db: &Database) {
        assert_every_command_fails(db, "sqlite://shpo.db", "shpo.db");

        assert!(!db.path("shpo.db").exists());
    }

    fn a_file_in_utf_16_is_refused(db: &Database) {
        let url = format!("sqlite://{}", db.path("wide.db").display());
        Session::open(&url).execute(
            "pragma encoding = 'UTF-16le'; create table products (id integer primary key)",
        );

        assert_every_command_fails(db, &url, "UTF-16");
    }

    fn a_file_that_is_no_database_is_reported_and_left_alone(db: &Database) {
        let text = "These are not the pages of a database.\n".repeat(10);
        fs::write(db.path("notes.txt"), &text).unwrap();

        assert_every_command_fails(db, "sqlite://notes.txt", "not a database");

        assert_eq!(db.read("notes.txt"), text);
    }

    fn an_error_on_the_line_of_the_url_does_not_show_its_password(db: &Database) {
        let url = format!("postgres://app:{PASSWORD}@127.0.0.1:port/shop");

        for line in [
            format!("url = \"{url}\""),
            format!("url = \"{url}"),
            format!("uri = \"{url}\""),
            format!("max_connections = \"{url}\""),
        ] {
            fs::write(db.path("levee.toml"), format!("[database]\n{line}\n")).unwrap();
            db.levee(&["check"]).run().failed().never_says(PASSWORD);
        }
        db.levee(&["init", "--database", &url, "--all", "--force"])
            .run()
            .failed()
            .never_says(PASSWORD);
    }
);

on_postgres!(
    fn a_database_that_cannot_be_reached_is_reported_with_its_address(db: &Database) {
        let proxy = Proxy::to(db);
        proxy.go_down();

        assert_every_command_fails(db, &db.url_at(proxy.address()), proxy.address());
    }

    fn a_wrong_password_is_reported_and_not_shown(db: &Database) {
        let url = db.url().replace(PASSWORD, &format!("{PASSWORD}-staple"));

        assert_every_command_fails(db, &url, "password");
    }

    fn commands_that_succeed_do_not_show_the_password_either(db: &Database) {
        let url = format!("{}&password={PASSWORD}", db.url());
        Config::shop(db).set("database.url", url.as_str()).write();

        for command in &commands(&url)[1..] {
            db.levee(command).run().succeeded().never_says(PASSWORD);
        }
        Levee::start(db.levee(&["serve"])).stop().succeeded().never_says(PASSWORD);
    }

    fn every_connection_uses_tls_when_the_url_asks(db: &Database) {
        let connections = "pg_stat_activity join pg_stat_ssl using (pid)
                           where datname = current_database() and application_name like 'levee%'";

        for url in
            [tls_url(db, "127.0.0.1", "sslmode=require"), tls_url(db, "localhost", &verify_full())]
        {
            let levee = Config::shop(db).set("database.url", url).serve();

            levee.get("/v1/products/1").has("name", "anvil");
            assert!(db.count(&format!("{connections} and ssl")) >= 2);
            assert_eq!(db.count(&format!("{connections} and not ssl")), 0);
        }
    }

    fn verify_full_refuses_an_unknown_authority_and_another_name(db: &Database) {
        for url in [
            tls_url(db, "localhost", "sslmode=verify-full"),
            tls_url(db, "127.0.0.1", &verify_full()),
        ] {
            Config::shop(db).set("database.url", url).write();

            db.levee(&["check"]).run().failed().says("certificate");
        }
    }
);
