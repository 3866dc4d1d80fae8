//! The target, which after every commit must hold what the source held at its checkpoint.

use db::{Class, Error, Result, Target};
use home::lock;
use replicat::state::{Checkpoint, Stored};
use trail::{Cells, Value};

use super::source::TABLES;
use super::{Life, Trouble};
use crate::faults::memory::Memory;

pub fn create() -> Memory {
    let create = |(name, key)| format!("CREATE TABLE {name} (id INTEGER {key}, n INTEGER, v TEXT)");
    Memory::new(TABLES.into_iter().zip(["PRIMARY KEY", ""]).map(create))
}

pub fn state(target: &mut dyn Target) -> String {
    let sql = "SELECT coalesce(group_concat(format('%d %d %d %d;', t, id, n, length(v)), '' ORDER BY t, id, n, length(v)), '')
               FROM (SELECT 0 AS t, * FROM keyed UNION ALL SELECT 1, * FROM keyless)";
    let answer = target.query(&[sql.into()], &[]).unwrap();
    let Ok(Value::Text(text)) = Cells::new(&answer.rows[0]).value() else { panic!("{answer:?}") };
    String::from_utf8(text.into()).unwrap()
}

pub fn checkpoint(target: &mut dyn Target) -> Option<Checkpoint> {
    Stored::<Checkpoint>::find(target, "ra").unwrap().map(|stored| stored.value)
}

pub fn commit(life: &Life, target: &mut dyn Target) -> Result {
    let lost = || Err(Error::new(Class::Retry, "the connection was lost"));
    if life.meets(Trouble::LostCommit) {
        return lost();
    }
    target.commit()?;
    let position = checkpoint(target).unwrap().position;
    assert_eq!(state(target), lock(&life.world.log).state_at(position), "the target at position {position}");
    if life.meets(Trouble::LostReply) { lost() } else { Ok(()) }
}
