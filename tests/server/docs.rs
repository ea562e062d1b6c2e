//! The manual is true: its examples run, its links lead somewhere, and it lists every metric.
//!
//! Each page gets a demo of its own. A `toml` block is added to the demo's configuration. In a
//! `console` block, each line under a command must be part of its output; `…` stands for anything.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use toml::{Table, Value};

use crate::support::{Database, Levee, Program};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn pages() -> Vec<PathBuf> {
    let docs = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let others = ["README.md", "load/README.md"].map(|page| root().join(page));
    docs.filter(|path| path.is_file()).chain(others).collect()
}

fn demo(directory: &TempDir) -> Levee {
    let levee = Levee::start(
        Program::levee(directory.path(), &["demo"]).env("LEVEE_RESP__LISTEN", "127.0.0.1:0"),
    );
    levee.wait_for_filter("products");
    levee
}

fn merge(into: &mut Table, from: Table) {
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (Some(Value::Table(old)), Value::Table(new)) => merge(old, new),
            (_, value) => drop(into.insert(key, value)),
        }
    }
}

fn run_example(example: &str, directory: &TempDir, levee: &mut Levee) {
    let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
    let address = levee.address.to_string();
    let resp_port = format!("-p {}", levee.process.wait_until_listening("redis").port());
    let script = format!(
        "levee() {{ '{}' \"$@\"; }}; {}",
        env!("CARGO_BIN_EXE_levee"),
        command.replace("localhost:8080", &address).replace("-p 6380", &resp_port)
    );
    let shell = Program::new("bash", directory.path(), &["-c", &script]);
    let output = shell.env("no_proxy", "*").env("LEVEE_HTTP__LISTEN", &address).run();
    for text in expected.lines().flat_map(|line| line.split('…')) {
        assert!(output.stdout.contains(text), "`{command}` does not print {text:?}: {output}");
    }
    output.succeeded();
}

#[test]
#[ignore = "needs curl, redis-cli and the sqlite3 shell: run tests/run"]
fn every_example_runs_as_shown() {
    let mut examples = 0;
    for page in pages() {
        let (text, directory) = (read(page), TempDir::new().unwrap());
        let file = directory.path().join("levee-demo/demo.toml");
        let mut config: Table = read("config/demo.toml").parse().unwrap();
        let mut levee = None;
        for block in text.split("```").skip(1).step_by(2) {
            if let Some(settings) = block.strip_prefix("toml\n") {
                merge(&mut config, settings.parse().unwrap());
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(&file, config.to_string()).unwrap();
                drop(levee.take());
                levee = Some(demo(&directory));
            } else if let Some(session) = block.strip_prefix("console") {
                let levee = levee.get_or_insert_with(|| demo(&directory));
                for example in session.split("\n$ ").skip(1) {
                    run_example(example, &directory, levee);
                    examples += 1;
                }
            }
        }
    }
    assert!(examples > 20, "only {examples} examples were found");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in pages() {
        let text = read(&page);
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{} links to {link}", page.display());
            let is_named = |line: &str| {
                line.starts_with('#')
                    && line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-")
                        == anchor
            };
            assert!(
                anchor.is_empty() || read(target).lines().any(is_named),
                "no heading for {link}"
            );
        }
    }
}

#[test]
fn the_manual_lists_just_the_metrics_that_there_are() {
    let directory = TempDir::new().unwrap();
    let scrape = demo(&directory).get("/metrics").body;
    let manual = read("docs/metrics.md");

    let mut served: Vec<_> =
        scrape.split("# TYPE ").skip(1).flat_map(|it| it.split(' ').next()).collect();
    let mut listed: Vec<_> = manual.split('`').filter(|it| it.starts_with("levee_")).collect();

    served.sort_unstable();
    listed.sort_unstable();
    assert_eq!(served, listed);
}

#[test]
fn the_example_configuration_fits_the_demo_with_every_setting_in_use() {
    let directory = TempDir::new().unwrap();
    demo(&directory).stop().succeeded();
    let is_setting = |line: &&str| line.split(' ').nth(1) == Some("=") || line.starts_with('[');
    let example = read("config/levee.toml");
    let lines =
        example.lines().map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line));
    fs::write(directory.path().join("levee.toml"), Vec::from_iter(lines).join("\n")).unwrap();

    let check = Program::levee(directory.path(), &["check"]);
    let output = check.env("LEVEE_DATABASE__URL", "sqlite://levee-demo/shop.db").run();

    output.succeeded().says("/v1/products_by_sku/{sku}");
}

on_postgres!(
    fn the_shop_for_postgres_has_the_demos_rows(db: &Database) {
        db.execute("drop table products, categories");
        db.execute(&read("migrations/postgres/demo.sql"));
        db.levee(&["init", "--database", &db.url(), "--all"]).run().succeeded();
        let directory = TempDir::new().unwrap();

        let (on_postgres, on_sqlite) = (Levee::start(db.levee(&["serve"])), demo(&directory));

        for path in ["/v1/categories/8", "/v1/products/10000", "/v1/order_items/2000/1"] {
            on_postgres.get(path).has_row(200, on_sqlite.get(path).json());
        }
    }
);
