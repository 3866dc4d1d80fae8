//! The SQL for a statement's shape. The table is `t`; a statement row's cells are `v.c1`, `v.c2`, and
//! so on, each from the parameter of that number.

use db::sql::{column_list, identifier, joined, list, qualified};
use db::{KeyKind, Shape, Verb};

use crate::catalog::Table;
use crate::types::has_binary_form;

pub struct Sql<'a> {
    pub table: &'a Table,
    pub shape: &'a Shape,
}

/// A cell of a statement row and the column that it is for.
struct Cell<'a> {
    column: String,
    /// The cell, in the column's type.
    value: String,
    /// The column, in the type that `equals` compares.
    comparable: String,
    equals: &'a str,
    is_native: bool,
}

impl Sql<'_> {
    fn cells(&self, source: impl Fn(usize) -> String) -> Vec<Cell<'_>> {
        let indexes = self.shape.key.iter().chain(&self.shape.values);
        let cell = |(number, &index): (usize, &usize)| {
            let (column, detail) = (&self.table.def.columns[index], &self.table.details[index]);
            let is_native = has_binary_form(column.data_type);
            let cast = if is_native { String::new() } else { format!("::{}", detail.cast) };
            let column = identifier(&column.name);
            Cell {
                value: source(number) + &cast,
                comparable: format!("t.{column}{cast}"),
                column,
                equals: &detail.equals,
                is_native,
            }
        };
        (1..).zip(indexes).map(cell).collect()
    }

    /// Every row of the array parameters.
    fn rows(&self, is_numbered: bool) -> String {
        let count = self.shape.key.len() + self.shape.values.len();
        let cells = (1..=count).map(|number| format!("unnest(${number}) AS c{number}"));
        format!("SELECT {}", list(cells.chain(is_numbered.then(|| "generate_subscripts($1, 1) AS n".into()))))
    }

    fn act(&self, cells: &[Cell], from: Option<&str>, condition: &str) -> String {
        let table = self.table.scope();
        let from = |keyword: &str| from.map_or(String::new(), |from| format!("{keyword} {from}"));
        let assignments = list(
            cells[self.shape.key.len()..].iter().map(|cell| format!("{} = {}", cell.column, cell.value)),
        );
        match self.shape.verb {
            Verb::Update => format!("UPDATE {table} t SET {assignments} {} WHERE {condition}", from("FROM")),
            Verb::Delete => format!("DELETE FROM {table} t {} WHERE {condition}", from("USING")),
            Verb::Find => format!("SELECT count(*) FROM {table} t {} WHERE {condition}", from(",")),
            Verb::Insert => format!(
                "INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE VALUES ({})",
                qualified(&self.table.def.name),
                column_list(self.shape.value_columns()),
                list(cells.iter().map(|cell| &cell.value))
            ),
        }
    }

    /// `has_null` says, for each key column, whether some statement row has NULL there. `=` can use an
    /// index; a row's text treats NULL as a value, tells 1.0 from 1.00, and exists for every type.
    fn matching(&self, cells: &[Cell], has_null: &[bool], has_few_rows: bool) -> String {
        let (mut conditions, mut as_text) = (Vec::new(), Vec::new());
        for (index, cell) in cells[..self.shape.key.len()].iter().enumerate() {
            let is_comparable = self.shape.kind == KeyKind::Unique || (cell.is_native && !has_null[index]);
            if is_comparable {
                conditions.push(format!("{} {} {}", cell.comparable, cell.equals, cell.value));
            }
            if !is_comparable || self.shape.kind == KeyKind::WholeRow {
                as_text.push(cell);
            }
        }
        if !as_text.is_empty() {
            let stored = list(as_text.iter().map(|cell| &cell.comparable));
            let wanted = list(as_text.iter().map(|cell| &cell.value));
            // `IS TRUE` keeps this out of a hash join, so that a scan for a few rows spells out only
            // those that pass the cheaper conditions.
            let test = if has_few_rows { " IS TRUE" } else { "" };
            conditions.push(format!("ROW({stored})::text = ROW({wanted})::text{test}"));
        }
        joined(conditions, " AND ")
    }

    /// For one row, whose key is unique.
    pub fn single(&self) -> String {
        let cells = self.cells(|number| format!("${number}"));
        self.act(&cells, None, &self.matching(&cells, &[], true))
    }

    pub fn copy(&self, is_binary: bool) -> String {
        let (table, columns) = (qualified(&self.table.def.name), column_list(self.shape.value_columns()));
        format!("COPY {table} ({columns}) FROM STDIN (FORMAT {})", if is_binary { "binary" } else { "text" })
    }

    /// For arrays of rows. Without a unique key, each is first paired with the address of one target row.
    pub fn set(&self, has_null: &[bool], has_few_rows: bool) -> String {
        let cells = self.cells(|number| format!("v.c{number}"));
        let (table, matching) = (self.table.scope(), self.matching(&cells, has_null, has_few_rows));
        let address = "t.tableoid AS part, t.ctid AS place";
        let at_address = "t.tableoid = v.part AND t.ctid = v.place";
        match self.shape.kind {
            KeyKind::Unique => self.act(&cells, Some(&format!("({}) v", self.rows(false))), &matching),
            KeyKind::Assumed => format!(
                "WITH paired AS MATERIALIZED (SELECT v.*, {address}, count(*) OVER (PARTITION BY v.n) AS matches
                                              FROM ({}) v JOIN {table} t ON {matching}) {}",
                self.rows(true),
                self.act(&cells, Some("paired v"), &format!("{at_address} AND v.matches = 1"))
            ),
            // The nth of several identical statement rows takes the nth of their matches. A FULL JOIN
            // is never a nested loop, however few rows the planner expects.
            KeyKind::WholeRow => format!(
                "WITH wanted AS MATERIALIZED (
                     SELECT *, row_number() OVER (PARTITION BY image) AS turn
                     FROM (SELECT v.*, ROW({})::text COLLATE \"C\" AS image FROM ({}) v) v),
                 found AS MATERIALIZED (
                     SELECT v.image, {address}, row_number() OVER (PARTITION BY v.image) AS turn
                     FROM (SELECT DISTINCT ON (image) * FROM wanted) v JOIN {table} t ON {matching}),
                 paired AS MATERIALIZED (
                     SELECT wanted.*, part, place FROM wanted FULL JOIN found USING (image, turn)) {}",
                list(cells[..self.shape.key.len()].iter().map(|cell| &cell.value)),
                self.rows(false),
                self.act(&cells, Some("paired v"), &format!("{at_address} AND v.turn IS NOT NULL"))
            ),
        }
    }

    /// The number and the count of matches of each statement row that has any.
    pub fn count_each(&self, has_null: &[bool]) -> String {
        let matching = self.matching(&self.cells(|number| format!("v.c{number}")), has_null, false);
        format!(
            "SELECT v.n, count(*) FROM ({}) v JOIN {} t ON {matching} GROUP BY v.n",
            self.rows(true),
            self.table.scope()
        )
    }
}
