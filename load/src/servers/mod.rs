//! Throwaway servers. Each has a free loopback port and a temporary directory, and dropping it
//! ends its processes and erases that directory.

pub mod levee;
pub mod postgres;
pub mod proxies;
pub mod valkey;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, Uid, User};
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::{command, usage};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const STOP_TIMEOUT: Duration = Duration::from_secs(15);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);
const LOG_FILE: &str = "output.log";
const LOG_LINES_SHOWN: usize = 15;

pub fn scratch_directory() -> Result<TempDir> {
    TempDir::with_prefix("levee-load-").context("cannot make a temporary directory")
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

/// A server being prepared.
pub struct Launch {
    pub address: SocketAddr,
    pub stop_signal: Signal,
    name: &'static str,
    core: Option<usize>,
    user: Option<User>,
    directory: TempDir,
}

impl Launch {
    /// The server will be confined to `core` if there is one.
    pub fn new(name: &'static str, core: Option<usize>) -> Result<Self> {
        Ok(Self {
            address: free_address()?,
            stop_signal: Signal::SIGTERM,
            name,
            core,
            user: None,
            directory: scratch_directory()?,
        })
    }

    /// Under root, runs the server as nobody: for those that refuse root or drop it halfway.
    pub fn unprivileged(mut self) -> Result<Self> {
        if Uid::effective().is_root() {
            self.user = Some(User::from_name("nobody")?.context("there is no user nobody")?);
        }
        self.hand_over(self.directory())?;
        Ok(self)
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Puts a file where the server can read it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.directory().join(name);
        fs::write(&path, contents)?;
        self.hand_over(&path)?;
        Ok(path)
    }

    fn hand_over(&self, path: &Path) -> Result<()> {
        if let Some(user) = &self.user {
            chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        Ok(())
    }

    /// A command with the server's core, user and directory.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = command::new(program, self.core);
        command.current_dir(self.directory());
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    /// Runs `command`, which must stay in the foreground, and waits for the port to open.
    pub async fn start(self, mut command: Command) -> Result<Server> {
        let log = File::create(self.directory().join(LOG_FILE))?;
        let child = command.stdout(log.try_clone()?).stderr(log).spawn();
        let address = self.address;
        let mut server = Server {
            child: child.with_context(|| format!("cannot start {}", self.name))?,
            address,
            command,
            launch: self,
        };
        let port_is_open = async || Ok(TcpStream::connect(address).await?);
        server.wait_until(port_is_open).await?;
        Ok(server)
    }
}

pub struct Server {
    pub address: SocketAddr,
    child: Child,
    command: Command,
    launch: Launch,
}

impl Server {
    pub fn id(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    /// Stops the server and all its descendants where they stand, with their sockets open.
    pub fn freeze(&self) -> Result<Frozen> {
        // First the parent, so that it starts no child that the listing would miss.
        kill(self.id(), Signal::SIGSTOP)?;
        let mut frozen = Frozen(vec![self.id()]);
        frozen.0 = usage::with_descendants(self.id())?;
        frozen.signal(Signal::SIGSTOP);
        Ok(frozen)
    }

    /// Ends the server and all its descendants, giving them no chance to clean up.
    pub fn crash(&mut self) -> Result<()> {
        self.freeze()?.signal(Signal::SIGKILL);
        self.child.wait()?;
        Ok(())
    }

    /// Starts a crashed server again, on the same port and files.
    pub fn restart(&mut self) -> Result<()> {
        self.child = self.command.spawn()?;
        Ok(())
    }

    /// Retries `probe` until it succeeds, the server ends or the time is up.
    pub async fn wait_until<T>(&mut self, probe: impl AsyncFn() -> Result<T>) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        while let Err(error) = probe().await {
            if let Some(status) = self.child.try_wait()? {
                bail!(self.failure(&format!("ended with {status}")));
            }
            if Instant::now() > deadline {
                return Err(error.context(self.failure("did not get ready")));
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
        Ok(())
    }

    /// A message that carries the end of the log, which is erased with the server.
    pub fn failure(&self, what: &str) -> String {
        let log = fs::read_to_string(self.launch.directory().join(LOG_FILE)).unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        let last_lines = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
        format!("{} {what}. Its log ends:\n{last_lines}\n", self.launch.name)
    }

    fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

/// Stopped processes, which go on when this is dropped.
pub struct Frozen(Vec<Pid>);

impl Frozen {
    fn signal(&self, signal: Signal) {
        for &process in &self.0 {
            // This fails only for a process that has ended.
            let _ = kill(process, signal);
        }
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.signal(Signal::SIGCONT);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.is_running() {
            let _ = kill(self.id(), self.launch.stop_signal);
        }
        let deadline = Instant::now() + STOP_TIMEOUT;
        while self.is_running() && Instant::now() < deadline {
            std::thread::sleep(RETRY_INTERVAL);
        }
        // The group is the server's own: this ends one that hangs, and any orphaned workers.
        let _ = killpg(self.id(), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}
