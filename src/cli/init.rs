//! `levee init`: from a database's schema to a configuration and an installed change log.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{IsTerminal, Write as _};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::{ArgGroup, Args};

use super::{database_argument, resolve, template, watch};
use crate::database::{Admin, Location};
use crate::http::path_pattern;
use crate::schema::{Definition, Resource, Table, TableKind};

const URL_VARIABLE: &str = "LEVEE_DATABASE__URL";
/// The URL may hold a password.
const PRIVATE: u32 = 0o600;

#[derive(Args)]
#[command(group = ArgGroup::new("tables").required(true))]
pub struct Arguments {
    /// postgres://user@host/database, or sqlite://path/to/file.db
    #[arg(long, value_name = "URL", env = URL_VARIABLE, hide_env_values = true)]
    database: String,
    /// Tables or views to expose, as NAME or SCHEMA.NAME
    #[arg(long, value_name = "NAME", num_args = 1.., group = "tables")]
    table: Vec<String>,
    /// Expose every ordinary and partitioned table
    #[arg(long, group = "tables")]
    all: bool,
    /// Let clients write to the tables too
    #[arg(long)]
    writable: bool,
    /// Change nothing in the database. Rows are then cached for max_staleness only
    #[arg(long)]
    no_watch: bool,
    /// Where to write the configuration
    #[arg(long, short, value_name = "FILE", default_value = "levee.toml")]
    output: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Do not ask before changing the database
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let output = &arguments.output;
    ensure!(
        arguments.force || !output.exists(),
        "{} exists; pass --force to replace it, or --output to name another file",
        output.display()
    );
    let directory = std::path::absolute(output)?.with_file_name("");
    ensure!(directory.is_dir(), "there is no directory {}; create it first", directory.display());
    // Opened first, so that the database is not changed for a file that cannot be written.
    let cannot_write = || format!("cannot write {}", output.display());
    let is_new = !output.exists();
    let file = OpenOptions::new()
        .append(true)
        .create(true)
        .mode(PRIVATE)
        .open(output)
        .with_context(cannot_write)?;
    let unfinished =
        scopeguard::guard(is_new, |is_new| _ = is_new.then(|| fs::remove_file(output)));

    let options = database_argument(&arguments.database)?;
    let mut admin = Admin::connect(&options).await?;
    let definitions = choose(&mut admin, &arguments).await?;
    let resources = resolve(&mut admin, &definitions).await?;
    for resource in &resources {
        let access = admin.try_access(resource).await;
        access.with_context(|| format!("cannot serve {}", resource.table.name))?;
    }

    if !arguments.no_watch {
        let migrations = admin.plan_install(&resources).await?;
        watch::announce(&migrations);
        if !migrations.is_empty() && !arguments.yes && !confirmed()? {
            bail!("nothing was changed; to do without a change log, pass --no-watch");
        }
        watch::migrate(&mut admin, &migrations).await?;
        watch::report(&resolve(&mut admin, &definitions).await?);
    }
    admin.close().await;

    let url = match &options.location {
        Location::Sqlite(path) => Some(sqlite_url(path, &directory)),
        // Whoever put it in the environment wants its password in no file.
        _ if std::env::var(URL_VARIABLE).is_ok_and(|url| url == arguments.database) => None,
        Location::Postgres(_) => Some(arguments.database.trim().to_owned()),
    };
    replace_text(file, &template::render(url.as_deref(), &resources)).with_context(cannot_write)?;
    scopeguard::ScopeGuard::into_inner(unfinished);
    if url.is_none() {
        say!("\nThe file does not hold the database's URL, so keep {URL_VARIABLE} set.");
    }
    say!("\nWrote {}. Look over the columns that it exposes, then run:\n", output.display());
    match output == Path::new("levee.toml") {
        true => say!("  levee serve"),
        false => say!("  levee serve --config {}", output.display()),
    }
    if let Some(resource) = resources.iter().find(|resource| !resource.key.is_empty()) {
        say!("  curl -i http://127.0.0.1:8080{}", path_pattern(resource));
    }
    Ok(())
}

/// A definition for each table that the arguments ask for, named as the table is.
async fn choose(admin: &mut Admin, arguments: &Arguments) -> anyhow::Result<Vec<Definition>> {
    let mut names = arguments.table.clone();
    if arguments.all {
        for table in admin.tables().await? {
            match table.skipped {
                Some(reason) => say!("Skipping {}: {reason}.", table.name),
                None => names.push(table.name),
            }
        }
        ensure!(!names.is_empty(), "the database has no table to expose; check --database");
    }
    let mut tables = Vec::new();
    for name in names {
        let Resource { table, .. } = admin.resource(&Definition::of_table(&name)).await??;
        if tables.iter().all(|other: &Table| other.sql_name != table.sql_name) {
            tables.push(table);
        }
    }
    let definition = |table: &Table| {
        let namesakes = tables.iter().filter(|other| other.short_name == table.short_name);
        Definition {
            name: if namesakes.count() == 1 { &table.short_name } else { &table.name }.clone(),
            writable: arguments.writable && table.kind == TableKind::Table,
            ..Definition::of_table(&table.name)
        }
    };
    Ok(tables.iter().map(definition).collect())
}

/// Asks on a terminal. A script has said what it wants by running the command.
fn confirmed() -> std::io::Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(true);
    }
    eprint!("Go ahead? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// A relative path in the configuration starts at the configuration's directory.
fn sqlite_url(file: &Path, directory: &Path) -> String {
    let path = file.strip_prefix(directory).unwrap_or(file).to_string_lossy();
    format!("sqlite://{}", path.replace('%', "%25").replace('?', "%3F"))
}

fn replace_text(mut file: File, text: &str) -> std::io::Result<()> {
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(PRIVATE))?;
        file.set_len(0)?;
    }
    file.write_all(text.as_bytes())
}
