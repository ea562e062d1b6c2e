//! PostgREST's clients and schemathesis, unchanged. See tests/clients/README.md.

use std::path::Path;

use crate::support::{Config, Database, Levee, Program};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// No 5xx, and no response that /openapi.json does not describe.
const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
    response_headers_conformance,response_schema_conformance";

fn shop(db: &Database) -> Config<'_> {
    db.execute(
        "alter table products add active boolean default true;
         alter table products add note text;
         alter table products add cost integer;
         update products set active = false where id = 3;
         update products set note = 'heavy' where id = 1",
    );
    let listed = "select id, stock from products where category_id = :category order by stock desc";
    let buy =
        "update products set stock = stock - :n where id = :id and stock >= :n returning stock";
    Config::shop(db)
        .set(
            "resources.products.columns",
            vec!["id", "name", "stock", "category_id", "active", "note"],
        )
        .set("queries.in_category.sql", listed)
        .set("queries.in_category.depends_on", vec!["products"])
        .set("queries.buy.sql", buy)
        .set("queries.buy.write", true)
}

fn client(levee: &Levee, program: &str, directory: &str, arguments: &[&str]) -> Program {
    let program = Program::new(program, &Path::new(ROOT).join(directory), arguments);
    program.env("LEVEE_URL", &format!("http://{}", levee.address)).env("no_proxy", "*")
}

on_both!(
    #[ignore = "needs Python and postgrest: run tests/run"]
    fn the_python_client_works(db: &Database) {
        let (levee, python) = (shop(db).serve(), format!("{ROOT}/target/python/bin/python"));

        let tests = client(
            &levee,
            &python,
            "tests/clients/python",
            &["-B", "-m", "unittest", "test_postgrest"],
        );

        tests.run().succeeded().never_says("Ran 0 tests");
    }

    #[ignore = "needs Node.js and @supabase/postgrest-js: run tests/run"]
    fn the_javascript_client_works(db: &Database) {
        let levee = shop(db).serve();

        let tests = client(
            &levee,
            "node",
            "tests/clients/node",
            &["--test-reporter=tap", "postgrest.test.js"],
        );

        tests.run().succeeded().says("# fail 0").never_says("# pass 0");
    }

    #[ignore = "needs Python and schemathesis: run tests/run"]
    fn schemathesis_finds_no_fault(db: &Database) {
        let levee = shop(db).serve();
        let (program, url) = (
            format!("{ROOT}/target/python/bin/schemathesis"),
            format!("http://{}/openapi.json", levee.address),
        );
        let options =
            ["--seed=1", "--max-examples=10", "--phases=fuzzing", "--generation-database=none"];
        let arguments = [&["run", &url, "--checks", CHECKS][..], &options].concat();

        let run = Program::new(&program, db.directory(), &arguments).env("no_proxy", "*");

        run.run_for_long().succeeded().says("Tested: 19");
    }
);
