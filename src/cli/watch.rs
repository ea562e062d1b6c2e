//! `levee watch`: install, remove or look at the change log.

use anyhow::anyhow;
use clap::{Args, Subcommand};

use super::{ConfigFile, database_argument, resolve};
use crate::database::{Admin, Migration};
use crate::schema::Resource;

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    file: ConfigFile,
    /// Print the SQL instead of running it. With `status`, the SQL that `install` would run
    #[arg(long, global = true)]
    print_sql: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Install or repair the change log for the configured tables
    Install,
    /// Remove every trace of the change log, from all tables
    Remove {
        /// The database, if there is no configuration to take it from
        #[arg(long, value_name = "URL")]
        database: Option<String>,
    },
    /// Say which of the configured tables are watched
    Status,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (options, definitions) = match &arguments.action {
        Action::Remove { database: Some(url) } => (database_argument(url)?, Vec::new()),
        _ => {
            let config = arguments.file.load()?;
            (config.database, config.cache.definitions())
        }
    };
    let mut admin = Admin::connect(&options).await?;
    let migrations = match arguments.action {
        Action::Remove { .. } => admin.plan_removal().await?,
        Action::Status if !arguments.print_sql => Vec::new(),
        Action::Install | Action::Status => {
            let resources = resolve(&mut admin, &definitions).await?;
            admin.plan_install(&resources).await?
        }
    };
    if arguments.print_sql {
        for migration in &migrations {
            say!("-- {}\n{}", migration.summary.escape_debug(), migration.sql);
        }
    } else {
        if !matches!(arguments.action, Action::Status) {
            announce(&migrations);
            migrate(&mut admin, &migrations).await?;
        }
        if !matches!(arguments.action, Action::Remove { .. }) {
            report(&resolve(&mut admin, &definitions).await?);
        }
    }
    admin.close().await;
    Ok(())
}

pub fn announce(migrations: &[Migration]) {
    match migrations {
        [] => say!("Nothing in the database needs to change."),
        _ => say!("In the database, Levee will:"),
    }
    for migration in migrations {
        say!("  - {}", migration.summary);
    }
}

pub async fn migrate(admin: &mut Admin, migrations: &[Migration]) -> anyhow::Result<()> {
    for migration in migrations {
        admin.migrate(migration).await.map_err(|error| {
            let advice = match error.sqlstate() {
                Some("42501" | "25006") => {
                    "; this takes the tables' owner, with CREATE on the database. Run it as that \
                     role, or do without a change log: `levee init --no-watch`"
                }
                Some("55P03") => {
                    "; a long transaction is in the way, so try again when it has ended"
                }
                _ => "",
            };
            anyhow!("cannot {}: {error}{advice}", migration.summary)
        })?;
    }
    Ok(())
}

pub fn report(resources: &[Resource]) {
    for resource in resources.iter().filter(|it| !it.is_write_query()) {
        match resource.watched() {
            Ok(()) => say!("{}: watched", resource.name),
            Err(reason) => say!("{}: not watched: {reason}", resource.name),
        }
    }
}
