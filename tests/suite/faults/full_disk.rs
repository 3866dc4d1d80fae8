//! A disk that fills up, for chosen programs and with no need for root.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use crate::server::output;

pub struct Disk(TempDir);

impl Disk {
    pub fn new() -> Disk {
        // A database server runs as another user.
        let directory =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir().unwrap();
        let mut compiler = Command::new("cc");
        compiler.args("-shared -fPIC -Wall -Werror -x c - -o full.so".split(' ')).current_dir(&directory);
        output(&mut compiler, include_str!("full_disk.c"));
        Disk(directory)
    }

    /// The program, and those that it starts, will write to this disk.
    pub fn under<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("LD_PRELOAD", self.0.path().join("full.so")).env("FULL_DISK", self.0.path().join("full"))
    }

    pub fn fill(&self) {
        fs::write(self.0.path().join("full"), "").unwrap();
    }

    pub fn make_room(&self) {
        fs::remove_file(self.0.path().join("full")).unwrap();
    }
}
