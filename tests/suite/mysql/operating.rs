//! Logging in, checking, copying a whole database and cutting over.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::Own;
use crate::faults::client::Client;
use crate::harness::Engine::{MySql, Postgres, Sqlite};
use crate::harness::{Copy, Database, Home, Running};
use crate::server::PASSWORD;

const SHOP: &str = "
    CREATE TABLE customer (id int unsigned AUTO_INCREMENT PRIMARY KEY, email varchar(80) NOT NULL UNIQUE, tier enum('basic', 'gold') DEFAULT 'basic',
                           seen timestamp(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6));
    CREATE TABLE purchase (id bigint AUTO_INCREMENT PRIMARY KEY, customer int unsigned NOT NULL, total decimal(9,2) NOT NULL DEFAULT 0,
                           CONSTRAINT bought_by FOREIGN KEY (customer) REFERENCES customer (id));
    CREATE TABLE line (purchase bigint, place smallint, price decimal(7,2), CONSTRAINT priced CHECK (price > 0), PRIMARY KEY (purchase, place),
                       CONSTRAINT part_of FOREIGN KEY (purchase) REFERENCES purchase (id) ON DELETE CASCADE);
    CREATE TRIGGER add_up AFTER INSERT ON line FOR EACH ROW UPDATE purchase SET total = total + NEW.price WHERE id = NEW.purchase;
    CREATE VIEW spending AS SELECT customer, sum(total) AS total FROM purchase GROUP BY customer;
    CREATE FUNCTION taxed (price decimal(9,2)) RETURNS decimal(9,2) DETERMINISTIC RETURN price * 1.2;
    CREATE PROCEDURE promote (who int) UPDATE customer SET tier = 'gold' WHERE id = who;
    INSERT INTO customer (email) WITH RECURSIVE s (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 900) SELECT CONCAT(i, '@example.com') FROM s;
    INSERT INTO purchase (customer) SELECT c.id FROM customer c, customer d WHERE d.id <= 10";

#[test]
fn a_shop_is_copied_to_postgresql_by_one_command_while_it_trades_and_is_then_cut_over() {
    let (copy, is_closed) = (Copy::new(MySql, Postgres, SHOP), AtomicBool::new(false));
    let mut running = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut till = Client::of(&copy.source.url);
            for sale in (1..900).take_while(|&sale| sale < 50 || !is_closed.load(SeqCst)) {
                till.run(&format!(
                    "BEGIN; INSERT INTO purchase (customer) VALUES ({sale}); SET @id = LAST_INSERT_ID();
                     INSERT INTO line VALUES (@id, 1, taxed({sale})), (@id, 2, 0.99); CALL promote({sale});
                     DELETE FROM purchase WHERE id = @id - 5 AND {sale} % 20 = 0; COMMIT; DO SLEEP(0.005)"
                ));
            }
        });
        let mut running = copy.start("replicate", &[]);
        running.wait_for("Streaming");
        is_closed.store(true, SeqCst);
        running
    });
    copy.target.wait_for(
        "SELECT count(*), sum(price) FROM line",
        &copy.source.sql("SELECT count(*), sum(price) FROM line"),
    );
    running.assert_alive();
    let mut outcome = running.interrupt().exits(0);
    for lack in [
        "view spending",
        "function taxed",
        "procedure promote",
        "trigger add_up",
        "foreign key bought_by",
        "check priced",
        "index email",
    ] {
        outcome = outcome.shows(lack);
    }
    copy.sync();
    copy.run("cutover", &[]).exits(0);
    assert_eq!(
        copy.target.sql("INSERT INTO customer (email, seen) VALUES ('new', now()) RETURNING id > 900"),
        "t"
    );
}

#[test]
fn a_cut_over_to_mysql_adds_the_foreign_keys_and_has_ids_go_on() {
    let copy = Copy::new(MySql, MySql, SHOP);
    copy.sync();
    copy.source.sql(
        "INSERT INTO customer VALUES (5000, 'brief', NULL, NOW()); DELETE FROM customer WHERE id = 5000",
    );
    let mut writer = Client::of(&copy.source.url);
    writer.run("BEGIN; CALL promote(1)");
    copy.run("cutover", &[]).exits(2).says("still being written to");
    writer.run("COMMIT");
    copy.run("cutover", &[]).exits(0).says("2 foreign keys");
    assert_eq!(
        copy.target.sql("INSERT INTO customer (email) VALUES ('new'); SELECT LAST_INSERT_ID()"),
        "5001"
    );
    let shown = |database: &Database| database.sql("SHOW CREATE TABLE line");
    assert_eq!(shown(&copy.target), shown(&copy.source));

    let copy = Copy::new(
        Postgres,
        MySql,
        "CREATE TABLE t (id serial PRIMARY KEY, n int); INSERT INTO t (n) VALUES (1), (2); DELETE FROM t WHERE id = 2",
    );
    copy.sync();
    copy.run("cutover", &[]).exits(0);
    assert_eq!(copy.target.sql("INSERT INTO t (n) VALUES (3); SELECT LAST_INSERT_ID()"), "3");
}

#[test]
fn a_parameter_file_reaches_mysql_by_host_and_port() {
    let copy = Copy::new(MySql, MySql, "CREATE TABLE t (id int PRIMARY KEY)");
    copy.target.sql("CREATE TABLE t (id int PRIMARY KEY)");
    let login = |keyword, Database { name, url, .. }: &Database| {
        let (host, port) = url.split(['@', '/']).nth(3).unwrap().split_once(':').unwrap();
        format!(
            "DBOPTIONS HOST {host}, CONNECTIONPORT {port}\n{keyword} {name}, USERID {name}, PASSWORD {PASSWORD}\nEXTTRAIL dirdat/ea\nEND RUNTIME"
        )
    };
    let (from, to) = (&copy.source.name, &copy.target.name);
    for statement in ["", "INSERT INTO t VALUES (1)"] {
        copy.source.sql(statement);
        copy.home
            .run("extract", &format!("EXTRACT ea\n{}\nTABLE {from}.t;", login("SOURCEDB", &copy.source)))
            .exits(0);
    }
    copy.home
        .run(
            "replicat",
            &format!("REPLICAT ra\n{}\nMAP {from}.*, TARGET {to}.*;", login("TARGETDB", &copy.target)),
        )
        .exits(0);
    assert_eq!(copy.target.rows("t"), ["1"]);
}

#[test]
fn check_verifies_the_server_as_asked_and_prints_the_grants_that_make_a_user_ready() {
    let (server, home, other) = (Own::start(""), Home::new(), Database::new(Sqlite));
    server.admin(&format!(
        "CREATE DATABASE a; CREATE DATABASE b; CREATE TABLE a.t (id int PRIMARY KEY); INSERT INTO a.t VALUES (1);
         CREATE USER poor IDENTIFIED BY '{PASSWORD}'; GRANT SELECT ON a.* TO poor; GRANT SELECT ON b.* TO poor"
    ));
    let (source, target) = (server.0.url("poor", "a"), server.0.url("poor", "b"));
    let check = |source: &str| home.trailgate(&["check", source, &other.url]);
    // The first login is the one at which MySQL wants the password itself.
    check(&format!("{source}?sslmode=disable")).shows("pass source connection");
    let verified = format!("?sslmode=verify-full&sslrootcert={}/server.crt", server.0.directory.display());
    check(&(source.replace("127.0.0.1", "localhost") + &verified)).shows("pass source connection");
    check(&(source.clone() + &verified)).exits(1).says("TLS failed");
    let mut wrong = home.command("trailgate", &["check", &source, &other.url]);
    Running::start(wrong.env("MYSQL_PWD", "wrong")).finish().exits(1).shows("Access denied");

    let refusal = home
        .trailgate(&["check", &source, &target])
        .exits(1)
        .shows("may not read the binary log")
        .shows("may not create b.t");
    server.admin(&refusal.text.lines().filter(|line| line.starts_with("GRANT")).collect::<String>());
    home.trailgate(&["replicate", &source, &target, "--once"]).exits(0);
    server.admin("INSERT INTO a.t VALUES (2)");
    home.trailgate(&["replicate", &source, &target, "--once"]).exits(0);
    assert_eq!(server.admin("SELECT * FROM b.t"), "1\n2");
    server.admin("REVOKE TRIGGER ON b.* FROM poor; INSERT INTO a.t VALUES (3)");
    home.trailgate(&["replicate", &source, &target, "--once"])
        .exits(2)
        .shows("may not see whether b.t has triggers");
    server.admin("CREATE ROLE keeper; GRANT TRIGGER ON b.* TO keeper; GRANT keeper TO poor");
    let is_mariadb = server.admin("SELECT VERSION()").contains("MariaDB");
    server.admin(&format!("SET DEFAULT ROLE keeper {} poor", if is_mariadb { "FOR" } else { "TO" }));
    home.trailgate(&["replicate", &source, &target, "--once"]).exits(0);
    server.admin("CREATE DATABASE c; CREATE TABLE c.u (id int PRIMARY KEY); INSERT INTO c.u VALUES (1); GRANT SELECT ON c.* TO poor");
    let both = format!("{source}?databases=c");
    home.trailgate(&["replicate", &both, &target, "--once", "--replace"]).exits(2).says("the same database");
    home.trailgate(&["replicate", &both, &other.url, "--once"]).exits(0);
    assert_eq!(other.rows("c_u"), ["1"]);
    server.admin("CREATE TABLE a.m (id int) ENGINE = MyISAM");
    check(&source).exits(1).says("ALTER TABLE `a`.`m` ENGINE = InnoDB");
    home.trailgate(&["check", &source, &source]).exits(2).says("the same database");
}

#[test]
fn a_copy_of_an_idle_source_is_reloaded_and_repaired() {
    let server = Own::start("");
    let copy = server.copy("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)");
    for _ in 0..2 {
        copy.target.sql("UPDATE t SET n = 0");
        copy.home.trailgate(&["reload", "t"]).exits(0);
        copy.assert_same("t");
    }
    copy.target.sql("DELETE FROM t WHERE id = 1");
    copy.run("verify", &["--repair", "--yes"]).exits(0);
    copy.source.sql("UPDATE t SET n = n + 1");
    copy.sync();
}

#[test]
fn another_sessions_emoji_does_not_upset_a_look_at_the_process_list() {
    let copy = Copy::new(MySql, Sqlite, "CREATE TABLE t (id int PRIMARY KEY)");
    let (mut holder, lock) = (Client::of(&copy.source.url), format!("GET_LOCK('{}', 180)", copy.source.name));
    holder.run(&format!("DO {lock}"));
    std::thread::scope(|scope| {
        scope.spawn(|| copy.source.sql(&format!("SELECT '😀', {lock}")));
        let is_waiting = || copy.source.sql("SHOW PROCESSLIST").lines().any(|line| line.contains(&lock));
        crate::server::wait_until("the statement waits", std::time::Duration::from_millis(30), is_waiting);
        let outcome = copy.run("replicate", &["--once"]);
        drop(holder);
        outcome.exits(0);
    });
}
