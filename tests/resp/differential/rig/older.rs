//! All that is done differently when the reference is not Valkey 9 or later.

use crate::support::{Command, Reference, Value};

pub fn detect(reference: &Reference) -> bool {
    !reference.connect().run("INFO server").text().contains("valkey_version:9")
}

pub fn leaves_out(_command: &Command) -> bool {
    false
}

pub fn reconcile(_command: &Command, _replies: &mut [Value; 2]) {}
