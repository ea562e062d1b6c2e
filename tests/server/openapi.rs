//! /openapi.json. tests/server/clients.rs holds the server to it with schemathesis.

use serde_json::json;

use crate::support::{Config, Database};

on_both!(
    fn it_describes_what_is_exposed_and_nothing_else(db: &Database) {
        let levee = Config::new(db, &["categories"])
            .set("resources.goods.table", "products")
            .set("resources.goods.columns", vec!["id", "name"])
            .set("resources.goods.where", "stock > 0")
            .set("queries.named.sql", "select id from products where name = :name limit :most")
            .set("queries.named.defaults.most", 5)
            .serve();

        let response = levee.get("/openapi.json");

        let (document, keys) = (response.json(), |it: &serde_json::Value| {
            json!(Vec::from_iter(it.as_object().unwrap().keys()))
        });
        let paths = &document["paths"];
        let all = [
            "/v1/categories",
            "/v1/categories/{id}",
            "/v1/goods",
            "/v1/goods/{id}",
            "/v1/rpc/named",
        ];
        assert_eq!(keys(paths), json!(all));
        assert_eq!(keys(&paths["/v1/goods"]), json!(["get"]));
        assert_eq!(keys(&paths["/v1/categories"]), json!(["delete", "get", "patch", "post"]));
        let arguments =
            &paths["/v1/rpc/named"]["post"]["requestBody"]["content"]["application/json"]["schema"];
        assert_eq!(
            (&arguments["required"], &arguments["properties"]["most"]["default"]),
            (&json!(["name"]), &json!(5))
        );
        assert_eq!(
            document["components"]["schemas"]["goods.row"]["properties"]["name"],
            json!({"type": "string"})
        );
        let id = &document["components"]["schemas"]["rpc.named.selected"]["properties"]["id"];
        assert_eq!(id["type"], json!(["integer", "null"]));
        assert!(
            ["stock", "category_id", "products"]
                .iter()
                .all(|hidden| !response.body.contains(hidden))
        );
    }
);
