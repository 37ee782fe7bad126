//! Builds stock Lua 5.1, with one header of Zest's in the place that `lua.h` keeps for that.

#![allow(unsafe_code)]

use std::env;

const HEADER_FOLDER: &str = "src/script/vm";
const HEADER: &str = "changes.h";

fn main() {
    println!("cargo::rerun-if-changed={HEADER_FOLDER}/{HEADER}");
    println!("cargo::rerun-if-env-changed=CFLAGS");
    // `lua_src` takes no defines, but its compiler reads these.
    let flags = env::var("CFLAGS").unwrap_or_default();
    // SAFETY: no other thread has started.
    unsafe { env::set_var("CFLAGS", format!("{flags} -I{HEADER_FOLDER} -DLUA_USER_H=<{HEADER}>")) };
    lua_src::Build::new().build(lua_src::Lua51).print_cargo_metadata();
}
