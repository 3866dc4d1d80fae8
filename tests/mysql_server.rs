//! A throwaway MariaDB server on loopback, for the tests and the benchmark. It goes when this value does, or
//! when the process dies. With `TRAILGATE_TEST_MYSQLD`, the path of MySQL's `mysqld`, it is that server instead.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::server::{PASSWORD, free_port, output, wait_until};

pub struct MySqlServer {
    pub port: u16,
    pub directory: PathBuf,
    keeper: Child,
}

fn mysqld() -> Option<std::ffi::OsString> {
    std::env::var_os("TRAILGATE_TEST_MYSQLD")
}

/// The `mariadb` program, logged in as a `mysql://` URL says. It prints rows a line each, with tabs between values.
pub fn client(url: &str) -> Command {
    let (login, place) = url.strip_prefix("mysql://").unwrap().rsplit_once('@').unwrap();
    let (user, password) = login.split_once(':').unwrap_or((login, PASSWORD));
    let (address, database) = place.split('?').next().unwrap().split_once('/').unwrap();
    let (host, port) = address.split_once(':').unwrap_or((address, "3306"));
    let mut client = Command::new("mariadb");
    let options = "--no-defaults --protocol=tcp --default-character-set=utf8mb4 --max-allowed-packet=1G --local-infile -BNrn";
    client.args(options.split(' ')).args(["-h", host, "-P", port, "-u", user, "-D", database]);
    client.arg(
        "--init-command=SET time_zone = '+00:00', sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,STRICT_ALL_TABLES'",
    );
    client.env("MYSQL_PWD", password);
    client
}

impl MySqlServer {
    /// `settings` are lines of my.cnf. One that starts with `loose-` may be unknown to the server.
    pub fn start(settings: &str) -> MySqlServer {
        let directory = tempfile::Builder::new().prefix("trailgate-my").tempdir().unwrap().keep();
        let (port, path) = (free_port(), directory.display());
        let user = if directory.metadata().unwrap().uid() == 0 { "user = root" } else { "" };
        let configuration = format!(
            "[mysqld]\n{user}\ndatadir = {path}/data\nsocket = {path}/socket\npid-file = {path}/pid\nlog-error = {path}/log\n\
             tmpdir = {path}\nbind-address = 127.0.0.1\nport = {port}\nskip-name-resolve\nloose-mysqlx = OFF\nserver-id = {port}\n\
             log-bin = binlog\nbinlog-format = ROW\nbinlog-row-metadata = FULL\ncharacter-set-server = utf8mb4\n\
             loose-gtid-mode = ON\nloose-enforce-gtid-consistency = ON\n{settings}\n"
        );
        fs::write(directory.join("my.cnf"), configuration).unwrap();
        let admin = format!(
            "SET sql_log_bin = 0;\nCREATE USER IF NOT EXISTS admin IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO admin WITH GRANT OPTION;\n"
        );
        fs::write(directory.join("init.sql"), admin).unwrap();
        let openssl = "req -x509 -nodes -newkey rsa:2048 -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout server.key -out server.crt";
        output(Command::new("openssl").args(openssl.split(' ')).current_dir(&directory), "");
        // `read` returns when our end of the pipe closes.
        let keep = r#"trap '' INT TERM; read -r _; [ ! -f "$0/process" ] || kill -9 "$(cat "$0/process")"; sleep 0.2; rm -rf "$0""#;
        let mut keeper = Command::new("sh");
        keeper
            .args(["-c", keep])
            .arg(&directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let server = MySqlServer { port, keeper: keeper.spawn().unwrap(), directory };
        let mut install = Command::new(mysqld().unwrap_or("mariadb-install-db".into()));
        let option = if mysqld().is_some() { "--initialize-insecure" } else { "--skip-test-db" };
        output(install.args([&server.defaults(), option, "--skip-log-bin"]), "");
        wait_until("the server is up", Duration::from_millis(50), || server.revive());
        server
    }

    fn defaults(&self) -> String {
        format!("--defaults-file={}/my.cnf", self.directory.display())
    }

    /// `None` unless it is running.
    pub fn process_id(&self) -> Option<u64> {
        let id = fs::read_to_string(self.directory.join("process")).ok()?.trim().parse().ok()?;
        fs::read_to_string(format!("/proc/{id}/stat"))
            .ok()
            .filter(|state| !state.contains(") Z "))
            .map(|_| id)
    }

    /// Starts it unless it is running. Returns whether it takes connections.
    pub fn revive(&self) -> bool {
        if self.process_id().is_none() {
            let (mut shell, path) = (Command::new("sh"), self.directory.display());
            shell.args(["-c", r#""$@" >/dev/null 2>&1 & echo $! >"$0/process""#]).arg(&self.directory);
            shell.arg(mysqld().unwrap_or("/usr/sbin/mariadbd".into())).arg(self.defaults());
            let files = [("init-file", "init.sql"), ("ssl-cert", "server.crt"), ("ssl-key", "server.key")];
            output(shell.args(files.map(|(option, file)| format!("--{option}={path}/{file}"))), "");
        }
        self.is_up()
    }

    pub fn is_up(&self) -> bool {
        client(&self.url("admin", "mysql")).args(["-e", "DO 1"]).output().unwrap().status.success()
    }

    pub fn url(&self, user: &str, database: &str) -> String {
        format!("mysql://{user}@127.0.0.1:{}/{database}", self.port)
    }
}

impl Drop for MySqlServer {
    fn drop(&mut self) {
        drop(self.keeper.stdin.take());
        self.keeper.wait().unwrap();
    }
}
