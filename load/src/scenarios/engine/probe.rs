//! One client that does nothing but notice when the server keeps it waiting.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::contender::Contender;
use crate::machine;

const PROBE_PAUSE: Duration = Duration::from_micros(200);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

/// The longest wait, in milliseconds, of a client on `core` while `work` is done.
pub async fn watch(
    contender: &Contender,
    core: usize,
    work: impl Future<Output = Result<()>>,
) -> Result<f64> {
    let mut connection = contender.client()?.get_connection()?;
    connection.set_read_timeout(Some(PROBE_TIMEOUT))?;
    let (working, ended) = mpsc::channel::<()>();
    // On a thread of its own, so that nothing else in this process can make it wait.
    let probe = thread::spawn(move || {
        machine::confine_thread(core)?;
        let mut longest = Duration::ZERO;
        // Each key is another, so that every shard is tried.
        for number in 0_u64.. {
            let sent = Instant::now();
            redis::cmd("GET").arg(format!("probe:{number}")).exec(&mut connection)?;
            longest = longest.max(sent.elapsed());
            if ended.recv_timeout(PROBE_PAUSE) == Err(RecvTimeoutError::Disconnected) {
                break;
            }
        }
        anyhow::Ok(longest)
    });
    work.await?;
    drop(working);
    Ok(probe.join().expect("the probe does not panic")?.as_secs_f64() * 1e3)
}
