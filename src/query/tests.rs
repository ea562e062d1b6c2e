use super::*;
use crate::schema::{
    Column, Definition, Dialect, Generation, KeyType, Presence, Resource, Table, TableKind,
    Unwatched, ValueKind,
};

fn products() -> Resource {
    let column = |name: &str, kind, key_type, cast: &str| Column {
        name: name.to_owned(),
        sql_type: cast.to_owned(),
        kind,
        key_type,
        key_suffix: format!("::{cast}"),
        operator_schema: None,
        sql_default: "default".to_owned(),
        generation: Generation::None,
        presence: Presence::new(name == "id", false),
    };
    let text = |name| column(name, ValueKind::Text, KeyType::Text { max_chars: None }, "text");
    let table = Table {
        name: "products".to_owned(),
        short_name: "products".to_owned(),
        sql_name: "products".to_owned(),
        fingerprint: String::new(),
        dialect: Dialect::Postgres,
        kind: TableKind::Table,
        columns: vec![
            column("id", ValueKind::Integer, KeyType::Integer { bits: 32 }, "int4"),
            text("name"),
            text("a.b"),
            column("live", ValueKind::Boolean, KeyType::Boolean, "bool"),
            text("secret"),
        ],
        primary_key: vec!["id".to_owned()],
        indexed: Vec::new(),
        unique: vec!["name".to_owned()],
        relations: Vec::new(),
        logged: Err(Unwatched::NO_LOG),
        resolves_conflicts: false,
    };
    let columns = Some(["id", "name", "a.b", "live"].map(String::from).to_vec());
    Resource::new(&Definition { columns, ..Definition::of_table("products") }, Some(table)).unwrap()
}

fn plan(query: &str) -> Result<List, Error> {
    List::parse(&products(), query, &Wishes::default(), 1000)
}

#[test]
fn requests_that_differ_only_in_spelling_have_one_plan() {
    let identity = |query| plan(query).unwrap().identity();
    for (one, other) in [
        ("id=gt.7&live=eq.True", "select=*&live=eq.t&id=gt.007&limit=5000&offset=0"),
        ("id=gt.7&live=is.true", "and=(live.is.TRUE,and(id.gt.7))"),
        ("id=in.(2,1,2)", "id=in.(%201,\"2\")"),
        ("id=neq.1", "not.or=(id.in.(1))"),
        ("name=like.a*+b", "name=like.a%25%20b&select=id,name,\"a.b\",live"),
        ("order=id.desc", "order=id.desc.nullsfirst"),
    ] {
        assert_eq!(identity(one), identity(other), "{one} and {other}");
    }
    for (one, other) in [
        ("name=in.(a,b)", "name=in.(\"a,b\")"),
        ("name=eq.a", "name=eq.\"a\""),
        ("name=in.()", "name=in.(\"\")"),
        ("select=id,name", "select=name,id"),
        ("live=is.false", "live=not.is.true"),
    ] {
        assert_ne!(identity(one), identity(other), "{one} and {other}");
    }
}

#[test]
fn values_are_bound_and_groups_keep_their_parentheses() {
    let resource = products();
    let list = plan(r#"or=(name.eq."x\",');--",not.and(id.in.(1,2),"a.b".ilike.*z))"#).unwrap();
    let mut bindings = Bindings::new(&resource, "t", 1);
    assert_eq!(
        bindings.condition(&list.filter),
        r#"((t."name" = $2::text) or (not ((t."id" = any ($3::int4[])) and (t."a.b" ilike $4))))"#
    );
    let text = |it: &str| Value::Text(it.to_owned());
    let ids = Value::Texts(vec!["1".to_owned(), "2".to_owned()]);
    assert_eq!(bindings.values, [text("x\",');--"), ids, text("%z")]);
}

#[test]
fn a_long_list_is_cast_once_and_not_for_each_row() {
    let list = plan(&format!("id=in.({})", join(0..17, ",", |it| it.to_string()))).unwrap();
    assert_eq!(
        Bindings::new(&products(), "t", 0).condition(&list.filter),
        r#"(t."id" = any ((select $1::int4[])::int4[]))"#
    );
}

#[test]
fn only_a_column_that_may_have_nulls_is_told_where_they_go() {
    let list = plan("order=live,id.desc.nullslast").unwrap();
    assert_eq!(
        Bindings::new(&products(), "t", 0).page(&list),
        r#"order by t."live" asc nulls last, t."id" desc limit $1 offset $2"#
    );
}

#[test]
fn a_hidden_column_is_refused_as_an_absent_one_is() {
    for query in ["select=X", "X=eq.1", "X=1", "order=X", "or=(X.is.null)", "select=a:X::text"] {
        let error = |name| plan(&query.replace('X', name)).unwrap_err().to_string();
        assert_eq!(error("secret").replace("secret", "absent"), error("absent"));
    }
}

#[test]
fn no_prefix_or_mangling_of_a_request_panics() {
    let query =
        r#"select=é:name,*&or=(id.in.(1,"2"),not.and("a.b".like."\é",live.is.null))&order=id.desc"#;
    assert!(plan(query).is_ok());
    for (at, character) in query.char_indices() {
        let (before, after) = (&query[..at], &query[at + character.len_utf8()..]);
        for middle in ["", "\"", "(", ")", ",", ".", "\\", "%ff", "%00", "->", "é"] {
            _ = (plan(&format!("{before}{middle}")), plan(&format!("{before}{middle}{after}")));
        }
    }
}

#[test]
fn only_a_filter_that_is_all_keys_is_a_lookup() {
    let resource = products();
    let lookup = |query| {
        let lookup = plan(query).unwrap().lookup(&resource).unwrap()?;
        Some((lookup.alternate, join(&lookup.keys, " ", |key| key.parts().collect())))
    };
    assert_eq!(lookup("id=in.(10,9)&order=id.desc"), Some((None, "10 9".to_owned())));
    assert_eq!(lookup("name=eq.x&order=live"), Some((Some(0), "x".to_owned())));
    for query in ["", "id=eq.1&live=is.true", "id=neq.1", "name=in.(a,b)&order=name", "live=eq.t"] {
        assert_eq!(lookup(query), None, "{query}");
    }
}

#[test]
fn a_glob_means_what_its_pattern_does() {
    assert_eq!(pattern::to_glob(r"a%_\%\\?[]", false), r"a*?%\[?][[]]");
    assert_eq!(pattern::to_glob("É1ß", true), "[Éé]1[ßẞ]");
}
