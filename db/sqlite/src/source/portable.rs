//! Chooses strict types for a table's columns. SQLite's declared types bind nothing, so each is tried
//! against the stored values, and gives way to a wider one that holds them all.

use db::Result;
use trail::{Affinity, Cells, Column, DataType, TableDef, Value};

use super::window;
use crate::catalog;
use crate::connection::Connection;

/// The types to try, the most fitting first.
fn candidates(column: &Column) -> Vec<DataType> {
    let declared = column.native.to_ascii_uppercase();
    let has = |part: &str| declared.contains(part);
    let moments = [DataType::Timestamp { digits: 6 }, DataType::TimestampTz { digits: 6 }];
    let mut types = match column.data_type {
        DataType::Dynamic { affinity: Affinity::Text } => vec![DataType::TEXT],
        DataType::Dynamic { affinity: Affinity::Real } => vec![DataType::Float64],
        _ if has("BLOB") => vec![DataType::Bytes],
        _ if has("INT") => vec![DataType::BIGINT],
        _ if has("BOOL") => vec![DataType::Bool, DataType::BIGINT],
        _ if has("TIMESTAMPTZ") || has("WITH TIME ZONE") => vec![moments[1], DataType::BIGINT],
        _ if has("DATETIME") || has("TIMESTAMP") => vec![moments[0], DataType::BIGINT],
        _ if has("DATE") => vec![DataType::Date, moments[0], DataType::BIGINT],
        _ if has("NUM") || has("DEC") => vec![DataType::DECIMAL],
        _ => Vec::new(),
    };
    types.extend(
        [DataType::DECIMAL, DataType::TEXT, DataType::Bytes].into_iter().skip(usize::from(types.is_empty())),
    );
    types
}

/// Numbers stay numbers and text stays text; PostgreSQL's text holds no zero byte.
fn holds(data_type: DataType, value: Value<'_>, scratch: &mut Vec<u8>) -> bool {
    scratch.clear();
    match (data_type, value) {
        (DataType::Bool | DataType::BIGINT | DataType::DECIMAL, Value::Text(_)) => false,
        (DataType::TEXT, Value::Text(text)) if text.contains(&0) => false,
        _ => mapping::fit(value, data_type, scratch).is_ok(),
    }
}

/// The table with strict types, and what had to give.
pub fn survey(connection: &Connection, name: &str) -> Result<(TableDef, Vec<String>)> {
    let table = catalog::describe(connection, name)?;
    let mut types: Vec<Vec<DataType>> = table.def.columns.iter().map(candidates).collect();
    let (mut has_null, mut scratch) = (vec![false; types.len()], Vec::new());
    // A pass can only rule types out, and a column's next type must then be tried on the earlier rows.
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        window::rows_at(connection, &table, None, &mut |row| {
            let mut cells = Cells::new(row);
            for (types, has_null) in types.iter_mut().zip(&mut has_null) {
                let value = cells.value()?;
                *has_null |= value == Value::Null;
                while types.len() > 1 && !holds(types[0], value, &mut scratch) {
                    types.remove(0);
                    is_settled = false;
                }
            }
            Ok(())
        })?;
    }
    let (mut def, mut lacks) = (table.def, Vec::new());
    def.columns.iter_mut().zip(types).for_each(|(column, types)| column.data_type = types[0]);
    if def.key.iter().any(|&column| has_null[column]) {
        def.key.clear();
        lacks.push("its primary key, in which a row has NULL".into());
    }
    Ok((def, lacks))
}
