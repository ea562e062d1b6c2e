//! What filters, `select` and `order` mean. One table of cases holds for both databases.

use serde_json::json;

use super::{articles, expect_ids, request};
use crate::support::{Config, Database};

on_both!(
    fn comparisons_go_by_the_columns_type_and_pass_no_null(db: &Database) {
        let cases: &[(&str, &[i64])] = &[
            ("", &[1, 2, 3, 4, 5, 6]),
            ("price=eq.9.00", &[2, 5]),
            ("price=neq.9", &[1, 3, 6]),
            ("price=gt.9", &[1, 3]),
            ("price=gte.9&price=lt.1e2", &[1, 2, 5]),
            ("price=not.lte.9", &[1, 3]),
            ("tag=eq.", &[5]),
            ("tag=eq.null", &[6]),
            ("tag=eq.RED", &[]),
            ("tag=is.null", &[4]),
            ("tag=not.is.NULL&shelf=is.not_null", &[1, 2, 3, 6]),
            ("sku=gt.A-3 and a great deal more", &[4, 6]),
            ("name=eq.anvil, \"big\" (50%)", &[2]),
            ("live=eq.True", &[1, 4, 6]),
            ("live=is.false", &[2, 5]),
            ("live=not.is.true", &[2, 3, 5]),
            ("live=neq.true", &[2, 5]),
            ("live=is.unknown", &[3]),
            ("seen=eq.2024-01-31T09:30:00", &[1]),
            ("seen=gt.2024-01-31T09:30:00.000Z", &[2, 3]),
            ("seen=lte.2024-01-31 09:30:00.500", &[1, 2, 5]),
            ("seen=not.lt.2024-02-01", &[3]),
        ];
        expect_ids(&articles(db).serve(), cases);
    }

    fn lists_of_values_and_groups_are_read_as_postgrest_reads_them(db: &Database) {
        let cases: &[(&str, &[i64])] = &[
            ("price=in.(9, 100)", &[2, 3, 5]),
            ("price=not.in.(9,100)", &[1, 6]),
            ("price=in.()", &[]),
            ("price=not.in.()", &[1, 2, 3, 4, 5, 6]),
            (r#"name=in.(Anvil,"anvil, \"big\" (50%)","")"#, &[1, 2, 5]),
            ("live=in.(false)", &[2, 5]),
            ("or=(price.gt.50,tag.eq.blue)", &[2, 3]),
            ("or=(price.gt.50,tag.eq.blue)&shelf=eq.1", &[2]),
            ("not.or=(price.gt.50, tag.eq.blue)", &[1, 5, 6]),
            ("or=(id.in.(5,6),and(live.is.true,not.or(tag.not.is.null,id.eq.1)))", &[4, 5, 6]),
            (r#"and=(price.gte.10.5,"name".neq."Éclair")"#, &[1]),
            ("or=(id.eq.1,id.eq.2)&or=(id.eq.2,id.eq.3)", &[2]),
        ];
        expect_ids(&articles(db).serve(), cases);
    }

    fn like_minds_case_and_ilike_does_not_in_any_alphabet(db: &Database) {
        let config = articles(db);
        if db.pick(true, false) {
            db.execute(r#"alter table articles alter name type text collate "und-x-icu""#);
        }
        let cases: &[(&str, &[i64])] = &[
            ("name=like.anvil*", &[2]),
            ("name=ilike.ANVIL%", &[1, 2]),
            ("name=like.éclair", &[]),
            ("name=ilike.éCLAIR", &[3]),
            ("name=like._clair", &[3]),
            (r"name=like.*\%*", &[2]),
            (r"name=like._\_*", &[4]),
            (r"name=ilike.*[C]?\\", &[4]),
            ("name=like.*[A-z]*", &[]),
            ("name=like.?*", &[]),
            ("name=not.like.*l*", &[4, 5]),
        ];
        expect_ids(&config.serve(), cases);
    }

    fn nulls_sort_last_unless_told_and_the_key_breaks_ties(db: &Database) {
        let cases: &[(&str, &[i64])] = &[
            ("order=price", &[6, 2, 5, 1, 3, 4]),
            ("order=price.desc", &[4, 3, 1, 2, 5, 6]),
            ("order=price.nullsfirst", &[4, 6, 2, 5, 1, 3]),
            ("order=price.desc.nullslast,id.desc", &[3, 1, 5, 2, 6, 4]),
            ("order=live.asc,shelf.desc", &[5, 2, 4, 1, 6, 3]),
        ];
        expect_ids(&articles(db).serve(), cases);
    }

    fn select_picks_and_renames_from_rows_and_from_lists_alike(db: &Database) {
        let levee = articles(db).serve();
        for filter in ["id=eq.4", "id=in.(4,99)", "sku=eq.A-4", "tag=is.null"] {
            let select = |columns| levee.list(&format!("{filter}&select={columns}")).body;
            assert_eq!(select("sku,id"), r#"[{"sku":"A-4","id":4}]"#);
            assert_eq!(select(r#""a\"b":tag,n:id,id"#), r#"[{"a\"b":null,"n":4,"id":4}]"#);
            assert_eq!(select("*"), format!("[{}]", levee.get("/v1/articles/4").body));

            let stripped = request(&format!("{filter}&select=tag,id"))
                .header("accept", "application/vnd.pgrst.array+json;nulls=stripped");
            assert_eq!(levee.send(stripped).body, r#"[{"id":4}]"#);
        }
    }

    fn a_resources_where_restricts_its_lists_counts_and_lookups(db: &Database) {
        let levee = articles(db).set("resources.articles.where", "live or tag = 'blue'").serve();
        expect_ids(&levee, &[("or=(id.eq.3,id.lt.2)", &[1]), ("sku=in.(A-2,A-3)", &[2])]);
        let counted = levee.send(request("limit=0").header("prefer", "count=exact"));
        counted.has_header("content-range", "*/4");
    }

    fn what_a_view_computes_is_found_however_it_is_spelled(db: &Database) {
        let config = articles(db).set("resources.offers.table", "offers");
        db.execute(
            "create view offers as select id, price * 2.0 as pair, price > 9 as dear,
                 substr(sku, 3) as number from articles",
        );
        let levee = config.serve();
        for (query, ids) in [
            ("pair=eq.18.0", &[2, 5][..]),
            ("pair=in.(21.00,2e2)", &[1, 3]),
            ("pair=gt.20", &[1, 3]),
            ("number=gte.4", &[4, 6]),
            ("number=not.lt.4", &[4, 6]),
            ("dear=eq.True", &[1, 3]),
            ("dear=neq.true", &[2, 5, 6]),
            ("dear=is.false", &[2, 5, 6]),
        ] {
            levee.get(&format!("/v1/offers?{query}&order=id")).has_ids(ids);
        }
    }

    fn times_are_compared_as_instants_in_a_key_too_and_with_nanoseconds(db: &Database) {
        db.execute(
            "create table readings (id integer, at timestamp, seen timestamp, primary key (id, at));
             insert into readings values (1, '2024-01-31 08:00:00', '2024-01-31 08:00:00.123456189+00:00'),
                 (2, '2024-01-31 10:00:00', '2024-01-31 10:00:00.123456189+00:00')",
        );
        let levee = Config::new(db, &["readings"]).serve();
        for query in [
            "at=gt.2024-01-31T09:00:00Z",
            "at=eq.2024-01-31+10:00:00",
            "seen=gt.2024-01-31T09:00:00Z",
            "seen=eq.2024-01-31T10:00:00.123456189Z",
        ] {
            levee.get(&format!("/v1/readings?{query}")).has_ids(&[2]);
        }
    }

    fn a_view_and_a_table_without_a_key_are_listed(db: &Database) {
        db.execute(
            "create table notes (topic text, body text); create index notes_by_topic on notes (topic);
             insert into notes values ('a', 'z'), ('b', 'y'), ('a', 'x');
             create view totals as select category_id, sum(stock) as stock from products group by 1",
        );
        let levee = Config::new(db, &["notes"]).set("resources.totals.table", "totals").serve();
        let totals = levee.get("/v1/totals?stock=gte.9&stock=in.(30)&order=category_id.desc");
        assert_eq!(totals.json()[0], json!({"category_id": 2, "stock": 30}));

        let of_topic = |topic| format!("/v1/notes?topic=eq.{topic}&select=body&order=topic");
        assert_eq!(levee.cache(&of_topic("a")).json(), json!([{"body": "x"}, {"body": "z"}]));
        db.execute("delete from notes where body = 'x'");
        let shorter = levee.read_until(&of_topic("a"), |it| !it.body.contains('x'));
        assert_eq!(shorter.json(), json!([{"body": "z"}]));
    }
);

on_postgres!(
    fn values_that_only_postgres_can_read_are_left_to_it(db: &Database) {
        db.execute(
            "create type mood as enum ('low', 'high');
             create table odd (id integer primary key, mood mood, tags text[], doc jsonb, plain json,
                 span interval, ratio real, day date);
             insert into odd values (1, 'high', '{a,b}', '{\"a\": 1}', '1', '1 day', 0.1, '2024-01-31'),
                 (2, 'low', '{}', '[]', '2', '2 hours', 2, '2999-01-01')",
        );
        db.execute(
            "create domain temper as mood; alter table odd add temper temper, add words tsvector;
             update odd set temper = mood",
        );
        let levee = Config::new(db, &["odd"]).short_staleness().serve();
        let numbers = Vec::from_iter((1..=20).map(|it| it.to_string()));
        for query in [
            &format!("span=in.({}day)", numbers.join("day,")),
            &format!("doc=not.in.([],{})", numbers.join(",")),
            "mood=gt.low",
            "mood=in.(high)",
            "temper=in.(low,high)&temper=neq.low",
            "or=(tags.eq.%22{a,b}%22,tags.in.({c},{d}))",
            "doc=eq.{%22a%22:1.0}",
            "span=in.(24:00,1s)",
            "ratio=in.(0.1,7)",
            "day=eq.Jan+31,+2024",
        ] {
            levee.get(&format!("/v1/odd?{query}")).has_ids(&[1]);
        }
        for query in ["plain=eq.1", "order=plain", "span=eq.soon", "mood=eq.flat", "day=gt.x"] {
            levee.get(&format!("/v1/odd?{query}")).is_error(400);
        }
        levee.get("/v1/odd?words=eq.%27").is_error(400).has_code("22P02");

        // No write tells when such a list changes.
        levee.ages_out("/v1/odd?day=lt.today");
        levee.cache_vouched("/v1/odd?day=lt.2025-01-01");
    }
);

on_sqlite!(
    fn a_column_is_compared_in_the_collation_that_it_declares(db: &Database) {
        db.execute(
            "create table users (id integer primary key, email text collate nocase unique,
                 team text collate nocase, admin integer, extra);
             create index users_by_team on users (team, extra);
             insert into users values (1, 'Ann@x', 'Red', 1, 7), (2, 'bob@x', 'blue', 0, '7')",
        );
        let levee = Config::new(db, &["users"]).serve();
        let users = |query| levee.get(&format!("/v1/users?{query}"));
        users("email=eq.ANN@X").has_ids(&[1]);
        users("order=team").has_ids(&[2, 1]);
        users("team=like.red").has_ids(&[]);
        users("admin=is.true&admin=eq.True").has_ids(&[1]);
        users("extra=eq.7").has_ids(&[1, 2]);

        users("team=eq.RED").has_ids(&[1]);
        levee.patch("/v1/users/2", json!({"team": "reD"})).has_status(200);
        users("team=eq.RED").has_ids(&[1, 2]);

        users("extra=eq.7.0").has_ids(&[1]);
        levee.patch("/v1/users/2", json!({"extra": 7})).has_status(200);
        users("extra=eq.7.0").has_ids(&[1, 2]);
    }
);
