//! MySQL and MariaDB. A test that changes a server's settings or log has a server of its own.

mod ddl;
mod log;
mod operating;
mod target;
mod values;

use crate::harness::{Copy, Database, Engine, Home, MYSQL_SETTINGS};
use crate::mysql_server::{MySqlServer, client};
use crate::server::output;

struct Own(MySqlServer);

impl Own {
    fn start(settings: &str) -> Own {
        Own(MySqlServer::start(&format!("{MYSQL_SETTINGS}\n{settings}")))
    }

    fn admin(&self, statements: &str) -> String {
        output(&mut client(&self.0.url("admin", "mysql")), statements)
    }

    /// A copy to SQLite that has caught up.
    fn copy(&self, statements: &str) -> Copy {
        let source = Database::on_mysql(&self.0.url("admin", "mysql"));
        source.sql(statements);
        let copy = Copy { source, target: Database::new(Engine::Sqlite), home: Home::new() };
        copy.sync();
        copy
    }

    /// Runs statements in the source's database, with the right to change how they are logged.
    fn write(&self, copy: &Copy, statements: &str) -> String {
        self.admin(&format!("USE {}; {statements}", copy.source.name))
    }
}
