//! DDL and DDLOPTIONS.

use crate::arguments::{Arguments, Outcome};
use crate::draft::Draft;
use crate::{DdlRule, Qualified};

const SIDES: [&str; 2] = ["INCLUDE", "EXCLUDE"];
const CONDITIONS: [&str; 8] = ["MAPPED", "ALL", "UNMAPPED", "OTHER", "OPTYPE", "OBJTYPE", "OBJNAME", "INSTR"];
const LACKING: [&str; 6] =
    ["INSTRWORDS", "INSTRCOMMENTS", "INSTRCOMMENTSWORDS", "EVENTACTIONS", "STAYMETADATA", "SOURCECATALOG"];
const ONLY_TABLES: &str = "only the tables that TABLE and MAP take are followed, and no other object";

pub fn rules(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    if arguments.is_empty() {
        draft.ddl.rules.push(DdlRule::default());
    }
    while let Some(side) = arguments.option(&SIDES, &LACKING)? {
        let mut rule = DdlRule { excludes: side == "EXCLUDE", ..DdlRule::default() };
        loop {
            condition(&mut rule, draft, arguments)?;
            if arguments.is_empty() || arguments.is_at(&SIDES) {
                break;
            }
        }
        draft.ddl.rules.push(rule);
    }
    Ok(())
}

fn condition(rule: &mut DdlRule, draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    match arguments.required_option(&CONDITIONS, &LACKING)? {
        "ALL" if !rule.excludes => draft.notice("What ALL adds to MAPPED", ONLY_TABLES),
        "MAPPED" | "ALL" => {}
        "OPTYPE" => rule.operation = Some(arguments.text("a word such as ALTER")?.to_uppercase()),
        "OBJNAME" => rule.table = Some(arguments.name::<Qualified>("a table name")?.pattern),
        "INSTR" => rule.contained.push(arguments.text("text in quotes")?.to_uppercase()),
        "OBJTYPE" if arguments.text("a word such as TABLE")?.eq_ignore_ascii_case("TABLE") => {}
        _ if rule.excludes => rule.is_idle = true,
        _ => {
            return Err(arguments
                .mistake("Trailgate does not have DDL for anything but the tables that are mapped")
                .help("write DDL INCLUDE MAPPED"));
        }
    }
    Ok(())
}

pub fn options(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let known = ["ADDTRANDATA", "REPORT", "NOREPORT"];
    let lacking = ["GETREPLICATES", "IGNOREAPPLOPS", "MAPSESSIONSCHEMA", "MAPSCHEMAS", "UPDATEMETADATA"];
    let mut option = Some(arguments.required_option(&known, &lacking)?);
    while let Some(name) = option {
        match name {
            "ADDTRANDATA" => draft.ddl.adds_logging = true,
            _ => draft.notice(name, "the report always has each change to a table"),
        }
        option = arguments.option(&known, &lacking)?;
    }
    Ok(())
}
