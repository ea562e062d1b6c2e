//! The table that is benchmarked. Every row's JSON has the same length and is known in advance,
//! so any answer can be checked. The SQL suits both databases.

use std::ops::RangeInclusive;

use crate::report::whole;

/// The name of the table in every scenario that reads.
pub const ITEMS: &str = "items";

/// Every row's stock at first: wide enough that updates do not change the row's length.
pub const INITIAL_STOCK: i64 = 100_000;

#[derive(Clone, Copy)]
pub struct Table {
    pub name: &'static str,
    pub rows: i64,
    pub json_bytes: usize,
}

impl Table {
    pub fn items(rows: i64, json_bytes: usize) -> Self {
        Self { name: ITEMS, rows, json_bytes }
    }

    pub fn keys(&self) -> RangeInclusive<i64> {
        1..=self.rows
    }

    pub fn path(&self, key: i64) -> String {
        format!("/v1/{}/{key}", self.name)
    }

    pub fn json(&self, key: i64, stock: i64) -> String {
        let description = "x".repeat(self.variable_bytes() - key_bytes(key));
        render(key, stock, &description)
    }

    /// What a row's key and description take together.
    fn variable_bytes(&self) -> usize {
        self.json_bytes - (render(0, INITIAL_STOCK, "").len() - key_bytes(0))
    }

    pub fn create_sql(&self) -> String {
        let Self { name, rows, .. } = self;
        let variable_bytes = self.variable_bytes();
        let filler = "x".repeat(variable_bytes);
        format!(
            "create table {name} (
                 id bigint primary key, stock bigint not null, description text not null);
             with recursive keys (id) as (select 1 union all select id + 1 from keys where id < {rows})
             insert into {name}
             select id, {INITIAL_STOCK},
                    substr('{filler}', 1, {variable_bytes} - length(cast(id as text)))
             from keys"
        )
    }

    /// Adds one to the stock of every row.
    pub fn restock_all_sql(&self) -> String {
        format!("update {} set stock = stock + 1", self.name)
    }

    /// Adds one to the stock of the row whose key is bound.
    pub fn restock_sql(&self) -> String {
        format!("{} where id = $1", self.restock_all_sql())
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (rows, bytes) = (whole(self.rows as f64), whole(self.json_bytes as f64));
        write!(formatter, "{rows} rows of {bytes} bytes")
    }
}

/// The length of a key as it stands in a URL.
pub fn key_bytes(key: i64) -> usize {
    key.to_string().len()
}

fn render(key: i64, stock: i64, description: &str) -> String {
    format!(r#"{{"id":{key},"stock":{stock},"description":"{description}"}}"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_stored_row_renders_as_predicted_and_at_the_same_length() -> anyhow::Result<()> {
        let table = Table::items(1_000, 300);
        let database = rusqlite::Connection::open_in_memory()?;
        database.execute_batch(&table.create_sql())?;
        let select = "select json_object('id', id, 'stock', stock, 'description', description)
                      from items where id = $1";
        for key in table.keys() {
            let stored: String = database.query_row(select, [key], |row| row.get(0))?;
            assert_eq!(stored, table.json(key, INITIAL_STOCK));
            assert_eq!(stored.len(), 300);
        }
        Ok(())
    }
}
