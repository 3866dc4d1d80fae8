//! End-to-end tests: the real programs, against real servers, as an ordinary role.

#[path = "../mysql_server.rs"]
mod mysql_server;
#[path = "../server.rs"]
mod server;

mod bad_rows;
mod batching;
mod budget;
mod commands;
mod conformance;
mod crashes;
mod cutover;
mod faults;
mod ggsci;
mod harness;
mod lint;
mod loaders;
mod manager;
mod manual;
mod mapping;
mod mysql;
mod odbc;
mod oracle;
mod parameter_files;
mod postgres;
mod recipe;
mod remote;
mod repair;
mod scale;
mod scenarios;
mod schema;
mod sqlite;
mod strict_readers;
mod terminal;
mod tools;
