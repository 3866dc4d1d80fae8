use crate::*;

const REPLICAT: &str = "\
-- Applies the HR schema.
REPLICAT rhr
TARGETDB 'postgresql://db/hr', USERID app, PASSWORD 'it''s secret'
EXTTRAIL dirdat/hr
COMMENT it's only a comment
DISCARDFILE dirrpt/hr.dsc, &
  PURGE, MEGABYTES 2
MAP hr.dept, TARGET copy.dept; -- strict
HANDLECOLLISIONS
GETTRUNCATES
MAP hr.\"Emp\",
    TARGET copy.*,
    KEYCOLS (id, \"Kind\");
MAP hr.log_*, TARGET copy.*,
    NOHANDLECOLLISIONS;
";

/// The one file that can be included is `library.mac`.
fn expanded(path: &str, text: &str) -> Result<File, Refusal> {
    let library = "NOLIST\nMACRO #audit PARAMS (#kind)\nBEGIN\n  kind = #kind, -- a comment\n  at = @DATENOW ()\nEND;\nLIST\nGROUPTRANSOPS 5";
    File::expand(path, text, &|included| match included.to_str() {
        Some("library.mac") => Ok(library.into()),
        Some("self.mac") => Ok("INCLUDE self.mac\nOBEY self.mac".into()),
        _ => Err("there is no such file".into()),
    })
}

fn parse_replicat(path: &str, text: &str) -> Result<Parsed<Replicat>, Refusal> {
    crate::parse_replicat(&expanded(path, text)?, &Added::default())
}

fn parse_extract(path: &str, text: &str) -> Result<Parsed<Extract>, Refusal> {
    crate::parse_extract(&expanded(path, text)?, &Added::default())
}

fn refusal(text: &str) -> String {
    parse_replicat("r.prm", text).unwrap_err().to_string()
}

#[test]
fn toggles_govern_the_maps_below_them_and_a_clause_wins() {
    let settings = parse_replicat("r.prm", REPLICAT).unwrap().settings;
    let maps: Vec<_> = settings.maps.iter().map(|map| (map.handle_collisions, map.truncates)).collect();
    assert_eq!(maps, [(false, Truncates::Undecided), (true, Truncates::Get), (false, Truncates::Get)]);
    assert_eq!(settings.maps[1].key_columns, ["id".parse().unwrap(), Name::exact("Kind")]);
    assert_eq!(settings.target.password.as_deref(), Some("it's secret"));
    let discard = DiscardFile { path: Some("dirrpt/hr.dsc".into()), purge: true, max_bytes: 2 << 20 };
    assert_eq!(settings.discard_file, Some(discard));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = parse_replicat("r.prm", REPLICAT).unwrap();
    for variant in [
        format!("\u{feff}{}", REPLICAT.replace('\n', "\r\n")),
        REPLICAT.replace('\n', "\r"),
        REPLICAT.replace('\n', " \t\n\n"),
        REPLICAT.replace(", ", " ").trim_end().to_owned(),
        REPLICAT.replace(", ", ","),
        REPLICAT
            .replace("MAP ", "map\t")
            .replace("REPLICAT rhr", "Replicat\u{a0}RHR")
            .replace("KEYCOLS ", "keycols"),
    ] {
        assert_eq!(parse_replicat("r.prm", &variant).unwrap(), clean, "{variant}");
    }
}

#[test]
fn all_mistakes_come_at_once_each_with_its_line_and_a_caret() {
    let text = "REPLICAT r\nTARGETDB 'sqlite:t'\nHANDELCOLLISIONS\nGROUPTRANSOPS lots\nMAP a.b, TARGET c.d\nMAP a.e, TARGET c.f, RESOLVECONFLICT (x);\n";
    let expected = "\
error: unknown parameter
 --> r.prm:3:1
  |
3 | HANDELCOLLISIONS
  | ^^^^^^^^^^^^^^^^
  |
  = help: did you mean HANDLECOLLISIONS?

error: expected a whole number from 1 to 1000000000
 --> r.prm:4:15
  |
4 | GROUPTRANSOPS lots
  |               ^^^^

error: MAP needs a semicolon at its end
 --> r.prm:5:17
  |
5 | MAP a.b, TARGET c.d
  |                 ^^^

error: Trailgate does not have RESOLVECONFLICT
 --> r.prm:6:22
  |
6 | MAP a.e, TARGET c.f, RESOLVECONFLICT (x);
  |                      ^^^^^^^^^^^^^^^

error: r.prm: EXTTRAIL is missing
 |
 = help: say what to read: EXTTRAIL dirdat/ea";
    assert_eq!(refusal(text), expected);
}

#[test]
fn no_message_shows_a_password() {
    for line in [
        "USERID app, PASSWORD hunter2, NONSENSE",
        "USERID app, PASWORD hunter2",
        "USERID app PASSWORD 'a hunter2",
        "TARGETDB 'postgresql://app:hunter2@db/hr' NONSENSE",
        "TARGETBD 'postgresql://db/hr?password=hunter2'",
    ] {
        let message = refusal(line);
        assert!(message.contains("r.prm:1:") && !message.contains("hunter"), "{message}");
    }
}

#[test]
fn a_harmless_keyword_gets_a_notice_and_one_that_affects_data_is_refused() {
    let parsed = parse_replicat("r.prm", &format!("{REPLICAT}BATCHSQL OPSPERBATCH 2000")).unwrap();
    assert_eq!(
        parsed.notices,
        ["r.prm:16: BATCHSQL has no effect here: changes are always applied in batches."]
    );
    assert!(refusal(&format!("{REPLICAT}ENCRYPTTRAIL")).contains("does not have ENCRYPTTRAIL"));
    assert!(refusal(&format!("{REPLICAT}SOURCEISTABLE")).contains("not a parameter of replicat"));
}

#[test]
fn a_load_needs_no_group_line() {
    let parsed =
        parse_extract("dirprm/Init.prm", "SOURCEISTABLE\nSOURCEDB 'sqlite:a'\nEXTFILE x, PURGE\nTABLE emp;");
    assert_eq!(parsed.unwrap().settings.group.as_str(), "init");
}

#[test]
fn wildcards_match_runs_and_single_letters_and_quotes_fix_the_case() {
    let matches = |pattern: &str, table| pattern.parse::<Pattern>().unwrap().matches("hr", table);
    assert!(matches("HR.e*p*", "Employees") && matches("*.?mp", "emp") && matches("ÉTÉ", "été"));
    assert!(!matches("hr.e*p", "emps") && !matches("hr.\"Emp\"", "emp") && !matches("h.emp", "emp"));
}

#[test]
fn any_name_can_be_written_into_a_file_and_stays_a_name() {
    let name = "a\"; MAP *.*, -- '\\ ?\n.";
    let pattern = Pattern::exact(name, name);
    let text = format!("EXTRACT e\nSOURCEDB 'sqlite:a'\nEXTTRAIL ea\nTABLE {pattern};");
    let tables = parse_extract("e.prm", &text).unwrap().settings.tables;
    assert_eq!(tables, [Table::of(pattern)]);
}

const HEAD: &str = "REPLICAT r\nTARGETDB 'sqlite:t'\nEXTTRAIL ea\n";

fn maps(text: &str) -> Vec<Map> {
    parse_replicat("r.prm", &format!("{HEAD}{text}")).unwrap().settings.maps
}

#[test]
fn macros_and_includes_read_as_what_they_stand_for() {
    let written = "INCLUDE library.mac
        macro #Map-All params (#t, #more) begin MAP hr.#t, TARGET copy.#t #more; end;
        #map-all (emp, {, COLMAP (#AUDIT ('#kind'), c##x = 1)})
        MACRO #tail\nBEGIN\n, KEYCOLS (id)\nEND;\nMAP a.b, TARGET c.d #tail ();";
    let meant = "MAP hr.emp, TARGET copy.emp, COLMAP (kind = '#kind', at = @DATENOW (), c##x = 1);\nMAP a.b, TARGET c.d, KEYCOLS (id);";
    assert_eq!(maps(written), maps(meant));
    assert_eq!(
        maps("MACROCHAR $\nMACRO $m BEGIN a.#b END;\nMAP $m(), TARGET x;"),
        maps("MAP a.#b, TARGET x;")
    );
    assert!(
        refusal(&format!("{HEAD}INCLUDE library.mac\n\nMAP a, TARGET b, COLMAP (#audit (+));"))
            .contains("r.prm:6:")
    );
}

#[test]
fn cycles_runaways_and_extreme_nesting_are_refused_at_their_limits() {
    let doubling = (1..16)
        .map(|level| format!("MACRO #m{level} BEGIN {}END;\n", format!("#m{}() ", level - 1).repeat(9)));
    for (text, limit) in [
        ("INCLUDE self.mac".to_owned(), "files nest more than 16 deep"),
        ("MACRO #a BEGIN #a () END;\n#a ()".into(), "macros nest more than 16 deep"),
        (
            format!("MACRO #a PARAMS (#b) BEGIN END;\n{}", "#a(".repeat(100_000)),
            "macros nest more than 16 deep",
        ),
        (format!("MACRO #m0 BEGIN END;\n{}#m15()", doubling.collect::<String>()), "in a million steps"),
        (
            format!("MAP a, TARGET b, FILTER {}1{};", "(".repeat(100_000), ")".repeat(100_000)),
            "may nest 50 deep",
        ),
        (format!("MAP a, TARGET b, FILTER ({}1);", "- ".repeat(100_000)), "may nest 50 deep"),
        ("xyzzy\n".repeat(100_000), "more than 1000 mistakes"),
        (
            (0..2000).map(|code| format!("REPERROR ({code}, IGNORE)\n")).collect(),
            "more than 1000 REPERROR rules",
        ),
        (
            (0..3000).map(|code| format!("REPERROR ({}, IGNORE)\nMAP a, TARGET b;\n", code % 900)).collect(),
            "more than a million REPERROR rules",
        ),
        ("MACRO #a BEGIN".into(), "no END"),
        ("MACRO #a BEGIN END;\n#a (1)".into(), "takes 0 values, but is given 1"),
        ("MACRO #a BEGIN END;\n#b ()".into(), "not defined"),
    ] {
        assert!(refusal(&format!("{HEAD}{text}")).contains(limit), "{limit}");
    }
    assert_eq!(maps(&format!("MAP a, TARGET b, FILTER (1{});", "+x".repeat(100_000))).len(), 1);
}

#[test]
fn an_expression_reads_the_same_however_it_is_spaced_or_quoted() {
    let clean = maps(
        "MAP a, TARGET b, COLMAP (x = @IF (y >= -1, 'it', @GETENV ('GGHEADER', 'OPTYPE')), z = @STRCAT (y, -1));",
    );
    for variant in [
        "map a target b colmap(x=@if(y>=-1,'it',@getenv('ggheader','optype')) z=@strcat(y,\n-1));",
        r#"MAP a, TARGET b, COLMAP (x = @IF (y >= -1, "it", @GETENV ("GGHEADER", "OPTYPE")), z = @COMPUTE (@STRCAT (y, -1)));"#,
    ] {
        assert_eq!(maps(variant), clean, "{variant}");
    }
}

#[test]
fn a_lookup_binds_its_values_and_leaves_casts_and_quoted_text_alone() {
    let text = "MAP a, TARGET b, SQLEXEC (ID x, QUERY 'select v::text, '':no?'' from t'\n'where k = :K and j = ?;', PARAMS (p1 = 2, k = 1));";
    let lookup = maps(text).remove(0).mapping.lookups.remove(0);
    assert_eq!(lookup.pieces, ["select v::text, ':no?' from t where k = ", " and j = ", ""]);
    assert_eq!(lookup.values, ["1", "2"].map(|digits| Expression::Number(digits.into())));
}

#[test]
fn mistakes_in_clauses_name_their_cause() {
    for (clause, cause) in [
        ("COLMAP (x = @STRUPP (y))", "did you mean @STRUP?"),
        ("COLMAP (x = @STREXT (y, 1))", "@STREXT (text, from, to)"),
        ("COLMAP (x = @DATE ('YYYY', 'WW', y))", "expected a format of"),
        ("COLMAP (x = @GETENV ('RECORD', 'ROWID'))", "only Oracle's redo has a ROWID"),
        ("FILTER (x > 1, y > 1)", "expected one condition"),
        ("SQLEXEC (ID x, QUERY 'delete from t', NOPARAMS)", "only a SELECT"),
        ("SQLEXEC (ID x, QUERY 'select :a')", "needs PARAMS (a = "),
        ("SQLEXEC (ID x, QUERY 'select 1', ERROR IGNORE)", "does not pass over a lookup that fails"),
        ("EXCEPTIONSONLY", "follows the one MAP"),
        ("REPERROR (DEFAULT, EXCEPTION)", "nowhere to go"),
    ] {
        let message = refusal(&format!("{HEAD}MAP a, TARGET b, {clause};"));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_connection_string_shows_no_secret() {
    let masked = mask_passwords("TARGETDB 'odbc:DSN=x;Pwd={hun;}}ter2};UID=me;AccessToken=hunter2'");
    assert!(masked.contains(";UID=me;") && !masked.contains("hun") && !masked.contains("ter2"), "{masked}");
}
