//! A library that is preloaded into Levee and takes the place of `fsync` and `fdatasync`, so that a
//! test can have them fail, hang or be the last thing that the process does. `disk.rs` builds it.
//!
//! It takes its orders from files in the directory that `DISK_ORDERS` names. It syncs nothing,
//! which no test that ends in a kill can tell.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

const EIO: c_int = 5;
const SIGKILL: c_int = 9;

unsafe extern "C" {
    safe fn __errno_location() -> &'static mut c_int;
    safe fn raise(signal: c_int) -> c_int;
}

#[unsafe(no_mangle)]
extern "C" fn fsync(descriptor: c_int) -> c_int {
    static SINCE_ORDER: AtomicU32 = AtomicU32::new(0);
    let orders = PathBuf::from(std::env::var_os("DISK_ORDERS").expect("DISK_ORDERS is set"));
    let path = fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
    let order = |name| fs::read_to_string(orders.join(name)).ok().filter(|it| !it.is_empty());
    let concerns = |name| order(name).is_some_and(|it| path.to_string_lossy().ends_with(&it));
    if let Some(spared) = order("kill")
        && SINCE_ORDER.fetch_add(1, Ordering::Relaxed).to_string() == spared
    {
        raise(SIGKILL);
    }
    while concerns("hang") {
        _ = fs::write(orders.join("hanging"), "");
        std::thread::sleep(Duration::from_millis(2));
    }
    if concerns("fail") {
        *__errno_location() = EIO;
        return -1;
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(descriptor: c_int) -> c_int {
    fsync(descriptor)
}
