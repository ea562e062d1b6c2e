//! `levee demo`: a sample shop in SQLite, served as any other database would be.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;

use super::{resolve, serve, watch};
use crate::config::Config;
use crate::database::Admin;

const CONFIGURATION: &str = include_str!("../../config/demo.toml");

#[derive(Args)]
pub struct Arguments {
    /// Where the shop and its configuration are kept
    #[arg(long, value_name = "DIR", default_value = "levee-demo")]
    dir: PathBuf,
}

pub async fn run(Arguments { dir }: Arguments) -> anyhow::Result<()> {
    let path = dir.join("demo.toml");
    if !path.exists() {
        fs::create_dir_all(&dir).and_then(|()| fs::write(&path, CONFIGURATION)).with_context(
            || format!("cannot create the demo in {} (choose with --dir)", dir.display()),
        )?;
    }
    // The demo runs DDL, so the environment must not be able to point it at a real database.
    let variables =
        std::env::vars_os().filter(|(name, _)| !name.eq_ignore_ascii_case("LEVEE_DATABASE__URL"));
    let config = Config::load(&path, variables)?;

    let mut admin = Admin::connect_to_demo(&config.database).await?;
    let resources = resolve(&mut admin, &config.cache.definitions()).await?;
    let migrations = admin.plan_install(&resources).await?;
    watch::migrate(&mut admin, &migrations).await?;
    admin.close().await;

    let database = config.database.location.to_string().replace('\'', "'\\''");
    serve::run(&config, |node| {
        say!(include_str!("tour/http.txt"), address = node.address(), database = database);
        if let Some(address) = node.resp_address() {
            say!(include_str!("tour/resp.txt"), port = address.port());
        }
        say!("Stop with Ctrl-C. For your own database: levee init --database URL --all");
    })
    .await
}
