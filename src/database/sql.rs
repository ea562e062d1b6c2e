//! Putting names into SQL. Values never come this way: they are bound.

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn join<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    render: impl FnMut(T) -> String,
) -> String {
    let rendered: Vec<String> = items.into_iter().map(render).collect();
    rendered.join(separator)
}
