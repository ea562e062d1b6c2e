//! Writes docs/redis-commands.md from the records, and holds the page to them.

use std::fmt::Write;

use super::unsupported::{GAPS, spelled};
use crate::server::registry::{Known, REGISTRY};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/redis-commands.md");
const REGENERATE: &str = "LEVEE_TEST_REWRITE=1 cargo test --lib manual";

fn page() -> String {
    let mut page = format!(
        "# Redis commands\n\n\
         Levee answers these commands of Redis 7.2. A command that has subcommands also has `HELP`.\n\
         The rest are [refused with an error](#not-supported).\n\n\
         This page is generated from the server's own records by `{REGENERATE}`.\n"
    );
    let is_shown = |it: &&Known| {
        (it.subcommands().len() == 0 || it.arity == -1) && !it.name.ends_with("|help")
    };
    let mut commands: Vec<&Known> = REGISTRY.all.iter().filter(is_shown).collect();
    commands.sort_by_key(|known| (known.group, spelled(known.name)));
    for group in commands.chunk_by(|one, other| one.group == other.group) {
        _ = write!(page, "\n## {}\n\n| Command | Summary |\n|---|---|\n", group[0].group.name());
        for known in group {
            _ = writeln!(page, "| `{}` | {} |", spelled(known.name), known.summary);
        }
    }
    page += "\n## Not supported\n\n| Commands | Why |\n|---|---|\n";
    for gap in GAPS {
        let show = |name: &&str| match REGISTRY.named(name.as_bytes()) {
            Some(_) => format!("The rest of `{}`", spelled(name)),
            None => format!("`{}`", spelled(name)),
        };
        let names: Vec<String> = gap.commands.iter().map(show).collect();
        _ = writeln!(page, "| {} | {} |", names.join(", "), gap.reason);
    }
    page
}

#[test]
fn the_page_of_commands_is_up_to_date() {
    if std::env::var_os("LEVEE_TEST_REWRITE").is_some() {
        std::fs::write(PATH, page()).unwrap();
    }
    let written = std::fs::read_to_string(PATH).unwrap();
    assert!(written == page(), "docs/redis-commands.md is out of date; run `{REGENERATE}`");
}
