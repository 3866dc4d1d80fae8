//! How each parameter that takes arguments is read.

mod clauses;
pub mod ddl;
pub mod errors;
pub mod files;
pub mod login;
pub mod manager;
pub mod process;
pub mod tables;
