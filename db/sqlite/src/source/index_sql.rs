//! Takes a `CREATE INDEX` statement apart, since no pragma gives an index's expressions.

/// The text of each term, without its direction, and that of the WHERE clause. Comments are dropped.
pub fn parts(sql: &str) -> (Vec<String>, Option<String>) {
    let (mut terms, mut text, mut depth, mut rest) = (Vec::new(), String::new(), 0, sql);
    let mut is_past_terms = false;
    while let Some(first) = rest.chars().next() {
        let through =
            |skip: usize, end: &str| rest[skip..].find(end).map_or(rest.len(), |at| skip + at + end.len());
        let (length, is_comment) = match first {
            '\'' | '"' | '`' => (through(1, &rest[..1]), false),
            '[' => (through(1, "]"), false),
            '-' if rest.starts_with("--") => (through(2, "\n"), true),
            '/' if rest.starts_with("/*") => (through(2, "*/"), true),
            _ => (first.len_utf8(), false),
        };
        depth += i32::from(first == '(') - i32::from(first == ')');
        match (first, depth) {
            ('(', 1) if !is_past_terms => text.clear(),
            (',', 1) | (')', 0) if !is_past_terms => {
                terms.push(without_direction(std::mem::take(&mut text).trim()).to_owned());
                is_past_terms = depth == 0;
            }
            _ => text.push_str(if is_comment { " " } else { &rest[..length] }),
        }
        rest = &rest[length..];
    }
    (terms, text.trim().get("WHERE".len()..).map(|condition| condition.trim().to_owned()))
}

fn without_direction(term: &str) -> &str {
    let rest = term.trim_end_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
    let is_direction = ["ASC", "DESC"].iter().any(|word| term[rest.len()..].eq_ignore_ascii_case(word));
    if is_direction && !rest.is_empty() { rest.trim_end() } else { term }
}

#[test]
fn terms_and_condition_are_found_past_quotes_and_comments() {
    let sql = "CREATE UNIQUE INDEX \"a(b\" ON t(substr(x, 1, 2)DESC, /* , */ y || ',)' asc, z_desc) -- )\n where (y > 0)";
    assert_eq!(
        parts(sql),
        (vec!["substr(x, 1, 2)".into(), "y || ',)'".into(), "z_desc".into()], Some("(y > 0)".into()))
    );
}
