//! Parameter files to typed settings, with errors that point at the line.
//!
//! Parsing goes on after a mistake, so that one run reports them all. One table of keywords drives
//! both the parser and the reference page. Shells read their commands with the same [`Arguments`].
//! This crate knows nothing of databases.

mod arguments;
mod ddl;
mod diagnostic;
mod draft;
mod expansion;
mod expression;
mod file;
mod group;
mod keywords;
mod lexer;
mod limits;
mod mapping;
mod name;
mod roles;
mod secrets;
mod settings;
mod statements;

#[cfg(test)]
mod tests;

pub use arguments::{Arguments, Outcome};
pub use ddl::{Ddl, DdlRule};
pub use diagnostic::{Mistake, Refusal, nearest};
pub use expansion::ReadFile;
pub use expression::{DatePart, Expression, Fact, Function, Image, Operator, State, function_reference};
pub use file::File;
pub use group::{GroupName, Groups, Kind};
pub use keywords::reference_page;
pub use lexer::{is_continued, literal};
pub use mapping::*;
pub use name::{Name, Pattern, Qualified};
pub use roles::{
    Checked, check, check_fragment, check_name, group_name, parse_defgen, parse_extract, parse_globals,
    parse_manager, parse_replicat,
};
pub use secrets::{TOKEN_PREFIX, mask_passwords};
pub use settings::*;
pub use statements::login::{alias_in, is_url, read_login};
