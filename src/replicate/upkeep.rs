//! The files of a copy that come and go.

use std::path::PathBuf;
use std::time::Duration;

use db::Result;
use params::Purge;

use super::files::Files;

/// Applied trail files are kept this long, so that a target restored from a backup can catch up.
const KEEP_TRAILS: Duration = Duration::from_hours(24);

impl Files<'_> {
    /// Other groups may have been added to read the trail too.
    pub fn purge(&self) -> Result {
        let path = home::real_path(self.trail().path()).unwrap_or_default();
        manager::purge(
            self.home,
            &[Purge { path, keep_files: 1, keep_for: KEEP_TRAILS, takes_unread: false }],
        )
    }

    pub fn remove_load(&self) -> Result {
        Ok(home::remove(&self.trail().directory().join("load"))?)
    }

    pub fn write_cut_over(&self, name: &str, statements: &[String]) -> Result<PathBuf> {
        let path = self.home.resolve(format!("dirsql/{name}_cutover.sql"));
        home::write_private(
            &path,
            statements.iter().map(|statement| format!("{statement};\n")).collect::<String>(),
        )?;
        Ok(path)
    }
}
