//! The source keeps to its layers: a module uses only those below it, and some crates have one user.

use std::fs;
use std::path::{Path, PathBuf};

/// From top to bottom.
const LAYERS: &[&str] = &[
    "cli",
    "app",
    "config",
    "http",
    "server",
    "access",
    "cache",
    "database",
    "query",
    "schema",
    "persist",
    "script",
    "command",
    "rdb",
    "resp",
    "engine",
    "number",
    "glob",
    "telemetry",
    "pace",
    "clock",
];

const ONLY_USERS: [(&str, &str); 4] =
    [("axum", "http"), ("hyper", "http"), ("hyper_util", "http"), ("sqlx", "database")];

struct Source {
    /// Relative to `src`.
    path: PathBuf,
    layer: String,
    /// Without comments.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut pending = vec![root.clone()];
    let mut sources = Vec::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().map(str::trim).filter(|line| !line.starts_with("//"));
            let path = path.strip_prefix(&root).unwrap().to_owned();
            let top = path.iter().next().unwrap().to_string_lossy();
            sources.push(Source {
                layer: top.trim_end_matches(".rs").into(),
                code: lines.collect::<Vec<_>>().join(" "),
                path,
            });
        }
    }
    sources.retain(|source| source.layer != "lib" && source.layer != "main");
    assert!(sources.len() >= LAYERS.len());
    sources
}

fn is_in_a_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// What follows each path that starts with `prefix`, as in `prefix::a::b` or `prefix::{a, b::c}`.
fn names_after<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let first_name = |text: &'a str| text.trim_start().split(|c| !is_in_a_name(c)).next().unwrap();
    let mut names = Vec::new();
    for (at, found) in code.match_indices(&format!("{prefix}::")) {
        if code[..at].ends_with(is_in_a_name) {
            continue;
        }
        let rest = &code[at + found.len()..];
        names.push(first_name(rest));
        let mut depth = 0;
        for (at, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (..=0, _) => break,
                (1, '{' | ',') => names.push(first_name(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn paths_are_found_in_every_form() {
    let code = "use crate::a::B; use crate::{c::{d, e}, f}; my_crate::g(); crate::h::run(i, j)";

    assert_eq!(names_after("crate", code), ["a", "c", "f", "h"]);
}

#[test]
fn imports_run_downward_only() {
    for Source { path, layer, code } in sources() {
        let position = LAYERS.iter().position(|known| *known == layer);
        let above = &LAYERS[..position.unwrap_or_else(|| panic!("add {layer} to LAYERS"))];
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        let root_by_super = vec!["super"; depth].join("::");

        for name in [names_after("crate", &code), names_after(&root_by_super, &code)].concat() {
            assert!(!above.contains(&name), "{} uses {name}", path.display());
        }
    }
}

#[test]
fn the_http_and_sql_crates_stay_in_their_layers() {
    for Source { path, layer, code } in sources() {
        for (name, user) in ONLY_USERS {
            let is_allowed = layer == user || names_after(name, &code).is_empty();
            assert!(is_allowed, "{} uses {name}", path.display());
        }
    }
}
