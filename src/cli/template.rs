//! The text of the configuration that `levee init` writes.

use crate::http::path_pattern;
use crate::schema::{Column, Resource};

/// Every setting at its default, with a comment. Its own resources follow [`RESOURCES_HEADING`].
const REFERENCE: &str = include_str!("../../config/levee.toml");
const REFERENCE_URL: &str = "url = \"postgres://app@localhost/shop\"";
const RESOURCES_HEADING: &str = "# Resources.";
/// All that follows it is commented out.
const QUERIES_HEADING: &str = "\n# Named queries,";

const SECRET_WORDS: [&str; 8] =
    ["password", "passwd", "pwd", "passhash", "secret", "token", "apikey", "privatekey"];

/// Without a URL, the file leaves it to the environment.
pub fn render(url: Option<&str>, resources: &[Resource]) -> String {
    let settings = REFERENCE.split(RESOURCES_HEADING).next().unwrap_or(REFERENCE);
    let url = url.map_or(format!("# {REFERENCE_URL}"), |url| format!("url = {}", quoted(url)));
    let mut text = settings.replacen(REFERENCE_URL, &url, 1);
    text += "# Resources. Only the columns that are listed can be read or written.\n";
    text.extend(resources.iter().map(section));
    text += &REFERENCE[REFERENCE.find(QUERIES_HEADING).unwrap_or(REFERENCE.len())..];
    text
}

fn section(resource: &Resource) -> String {
    let is_bare = |it: char| it.is_ascii_alphanumeric() || it == '_' || it == '-';
    let name = match resource.name.chars().all(is_bare) {
        true => resource.name.clone(),
        false => quoted(&resource.name),
    };
    let mut lines = vec![format!("\n[resources.{name}]")];
    lines.push(match resource.key.is_empty() {
        true => "# It has no primary key, so it serves lists only, unless you name the columns that identify a row:\n\
                 # key = [\"id\"]"
            .to_owned(),
        false => format!("# Served at {}", path_pattern(resource).replace(char::is_control, " ")),
    });
    lines.push(format!("table = {}", quoted(&resource.table.name)));
    lines.push(format!("writable = {}", resource.writable));
    lines.push(
        "# where = \"deleted_at is null\"   # other rows cannot be read or written".to_owned(),
    );
    lines.push("columns = [".to_owned());
    for column in &resource.columns {
        let name = quoted(&column.name);
        lines.push(match looks_secret(column) && !resource.key.contains(column) {
            true => format!("    # {name},  # looks like a secret"),
            false => format!("    {name},"),
        });
    }
    lines.push("]\n".to_owned());
    lines.join("\n")
}

fn looks_secret(column: &Column) -> bool {
    let letters = column.name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
    SECRET_WORDS.iter().any(|word| letters.contains(word))
}

/// A TOML string on one line, so that it can be commented out. JSON's escapes are also TOML's.
fn quoted(text: &str) -> String {
    serde_json::json!(text).to_string().replace('\x7f', "\\u007f")
}
