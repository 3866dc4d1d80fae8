use params::Pattern;
use trail::{Affinity, Cells, DataType, TableName, Value, text};

use crate::*;

fn fitted(value: Value<'_>, to: DataType) -> String {
    let mut cell = Vec::new();
    match fit(value, to, &mut cell) {
        Ok(()) => format!("{:#}", Cells::new(&cell).value().unwrap()),
        Err(reason) => reason.to_owned(),
    }
}

fn decimal(digits: &str) -> Value<'_> {
    text::decimal(digits.as_bytes()).unwrap()
}

fn numeric(precision: u32, scale: i32) -> DataType {
    DataType::Decimal { limits: Some((precision, scale)) }
}

#[test]
fn a_value_is_converted_exactly_or_refused() {
    let sqlite = |affinity| DataType::Dynamic { affinity };
    let char3 = |padded| DataType::Text { max_chars: Some(3), padded };
    let (smallint, stamp) = (DataType::Int { bits: 16, unsigned: false }, DataType::Timestamp { digits: 3 });
    let (rounded, range, kind) = ("it would be rounded", "it is out of range", "it is another kind of value");
    for (value, to, expected) in [
        (Value::Int(32_767), smallint, "32767"),
        (Value::Int(32_768), smallint, range),
        (decimal("12.00"), smallint, "12"),
        (Value::F64(12.5), smallint, rounded),
        (Value::Text(b"007"), smallint, kind),
        (Value::Int(2), DataType::Bool, range),
        (decimal("1.5"), numeric(5, 2), "1.50"),
        (decimal("1.500"), numeric(5, 2), "1.50"),
        (decimal("1.505"), numeric(5, 2), rounded),
        (decimal("1000"), numeric(5, 2), range),
        (decimal("0.001"), numeric(2, 4), "0.0010"),
        (decimal("1200"), numeric(2, -2), "1200"),
        (decimal("1210"), numeric(2, -2), rounded),
        (decimal("NaN"), numeric(5, 2), "NaN"),
        (Value::F64(f64::INFINITY), numeric(5, 2), range),
        (Value::F64(0.1), DataType::DECIMAL, "0.1"),
        (Value::UInt(u64::MAX), numeric(22, 1), "18446744073709551615.0"),
        (Value::Int((1 << 53) + 1), DataType::Float64, rounded),
        (Value::F64(0.1), DataType::Float32, "0.1"),
        (Value::F64(0.123_456_789), DataType::Float32, rounded),
        (Value::F64(1e300), DataType::Float32, range),
        (Value::Text(b"NaN"), DataType::Float64, "NaN"),
        (Value::Text("żół".as_bytes()), char3(false), "'żół'"),
        (Value::Text(b"abc "), char3(false), "it is too long"),
        (Value::Text(b"a"), char3(true), "'a  '"),
        (Value::Text(b"\xff"), DataType::TEXT, "it is not UTF-8 text"),
        (Value::Bytes(b"a"), DataType::TEXT, kind),
        (Value::Text(b"2012-11-07T10:00:00.25"), stamp, "2012-11-07 10:00:00.25"),
        (Value::Text(b"2012-11-07 10:00:00.2501"), stamp, rounded),
        (Value::Text(b"2012-11-07 10:00:00+02"), stamp, "its time zone would be lost"),
        (
            Value::Text(b"2012-11-07 01:00+02"),
            DataType::TimestampTz { digits: 6 },
            "2012-11-06 23:00:00+00:00",
        ),
        (Value::Text(b"2012-11-07 00:00:01"), DataType::Date, rounded),
        (decimal("1.10"), sqlite(Affinity::Text), "'1.10'"),
        (decimal("1.10"), sqlite(Affinity::Numeric), "1.1"),
        (decimal("2.00"), sqlite(Affinity::Numeric), "2"),
        (decimal("1234567890.1234567891"), sqlite(Affinity::Numeric), rounded),
        (Value::F64(f64::NAN), sqlite(Affinity::Real), "'NaN'"),
        (
            Value::Text(b"007"),
            sqlite(Affinity::Numeric),
            "SQLite would store it as a number, spelled differently",
        ),
    ] {
        assert_eq!(fitted(value, to), expected, "{value} as {to:?}");
    }
}

#[test]
fn only_a_narrower_column_is_a_risk() {
    assert_eq!(risk(numeric(5, 2), numeric(7, 3)), None);
    assert!(risk(numeric(5, 2), numeric(5, 3)).is_some());
    assert_eq!(risk(DataType::BIGINT, numeric(20, 0)), None);
    assert!(risk(DataType::BIGINT, DataType::Float64).is_some());
}

fn names(list: &[&str]) -> Vec<TableName> {
    list.iter()
        .map(|name| name.split_once('.').map(|(schema, table)| TableName::new(schema, table)).unwrap())
        .collect()
}

fn patterns(list: &[&str]) -> Vec<Pattern> {
    list.iter().map(|pattern| pattern.parse().unwrap()).collect()
}

#[test]
fn selection_follows_the_patterns_and_leaves_out_excluded_tables_and_our_own() {
    let tables = names(&["hr.dept", "hr.emp", "hr.tmp1", "hr.trailgate_log", "trailgate.checkpoint"]);
    let selected = Selection::new(patterns(&["HR.EMP", "*.*"]), &patterns(&["tmp?"])).select(&tables);
    assert_eq!(selected.unwrap(), names(&["hr.emp", "hr.dept"]));
    let misspelt = Selection::new(patterns(&["hr.emp", "hr.dpet"]), &[]).select(&tables);
    assert_eq!(misspelt.unwrap_err().to_string(), "no table matches hr.dpet");
}

#[test]
fn a_target_is_found_in_any_case_unless_that_is_ambiguous() {
    let index = TableIndex::new(names(&["copy.old_emp", "copy.Dept", "copy.DEPT"]));
    let resolve = |target, table| index.resolve(&patterns(&[target])[0], &TableName::new("hr", table));
    assert_eq!(resolve("COPY.old_*", "EMP").unwrap().table, "old_emp");
    assert_eq!(resolve("copy.*", "Dept").unwrap().table, "Dept");
    assert!(matches!(resolve("copy.*", "dept"), Err(Error::Ambiguous { .. })));
    assert!(matches!(resolve("copy.*", "emp"), Err(Error::NoTarget { .. })));
}
