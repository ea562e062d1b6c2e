//! Builds Lua 5.1 from the lua-src crate, with one change: src/script/lua/interning.h.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=src/script/lua/interning.h");
    println!("cargo::rerun-if-env-changed=CFLAGS");

    // lua-src takes flags only from the environment. They are split at spaces, so the path is relative.
    let flags = env::var("CFLAGS").unwrap_or_default();
    #[allow(unsafe_code)]
    // SAFETY: there is no other thread.
    unsafe {
        env::set_var("CFLAGS", flags + r#" -Isrc/script/lua -DLUA_USER_H="interning.h""#);
    }
    lua_src::Build::new().build(lua_src::Lua51).print_cargo_metadata();
}
