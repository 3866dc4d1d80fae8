//! Requests to copy a table again. Each is a file, so that it waits for an extract that is down.

use std::path::PathBuf;

use db::Result;
use home::Home;
use params::{GroupName, Pattern};
use serde::{Deserialize, Serialize};
use trail::TableName;

#[derive(Serialize, Deserialize)]
struct Text {
    tables: String,
    /// The tables that the extract has suspended for it.
    taken: Option<Vec<TableName>>,
}

pub struct Order {
    path: PathBuf,
    pub tables: Pattern,
}

fn directory(home: &Home, group: &GroupName) -> PathBuf {
    home.resolve(format!("dirchk/{group}.reloads"))
}

impl Order {
    pub fn place(home: &Home, group: &GroupName, tables: &Pattern) -> Result<Order> {
        let path = directory(home, group).join(home::file_name_of(&tables.to_string()));
        let order = Order { path, tables: tables.clone() };
        order.write(None).map(|()| order)
    }

    fn write(&self, taken: Option<Vec<TableName>>) -> Result {
        Ok(home::store(&self.path, &Text { tables: self.tables.to_string(), taken })?)
    }

    /// Those that have not been answered.
    pub(crate) fn waiting(home: &Home, group: &GroupName) -> Result<Vec<Order>> {
        let (directory, mut orders) = (directory(home, group), Vec::new());
        for file in home::unless_absent(&directory, directory.read_dir())?.into_iter().flatten() {
            let path = file.map_err(home::Error::at(&directory))?.path();
            // One with an extension is still being written.
            let text = if path.extension().is_none() { home::fetch::<Text>(&path)? } else { None };
            if let Some(Text { tables, taken: None }) = text {
                orders.push(Order { path, tables: tables.parse().map_err(db::Error::fatal)? });
            }
        }
        Ok(orders)
    }

    pub(crate) fn answer(&self, taken: Vec<TableName>) -> Result {
        self.write(Some(taken))
    }

    /// The tables that the extract has taken, if it has answered. That ends the order.
    pub fn collect(&self) -> Result<Option<Vec<TableName>>> {
        let taken = home::fetch::<Text>(&self.path)?.and_then(|text| text.taken);
        taken.map(|taken| Ok(home::remove(&self.path).map(|()| taken)?)).transpose()
    }
}
