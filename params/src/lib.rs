//! Parameter files to typed settings, with errors that point at the line.
//!
//! Parsing goes on after a mistake, so that one run reports them all. One table of keywords drives
//! both the parser and the reference page. This crate knows nothing of databases.

mod arguments;
mod diagnostic;
mod draft;
mod keywords;
mod lexer;
mod name;
mod secrets;
mod settings;
mod statements;

#[cfg(test)]
mod tests;

pub use diagnostic::Refusal;
pub use draft::{parse_extract, parse_replicat};
pub use keywords::reference_page;
pub use lexer::literal;
pub use name::{Name, Pattern};
pub use secrets::mask_passwords;
pub use settings::*;
