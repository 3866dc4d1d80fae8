//! Parameter files, from the examples and the manual.

use std::fs;
use std::path::Path;

use super::{fuzz, mutate};

const SYNTAX: &str = "( ) , ; ' \" & # -- * ? . = @ : - + / <> \n \r \t \\ #m #m(#m()) END; BEGIN";
const MACROS: &str = "MACRO #m PARAMS (#a, #b)\nBEGIN\n x = @IF (#a > 1, #b, 'it''s')\nEND;\nREPLICAT r\nTARGETDB d, USERID u, PASSWORD p
    INCLUDE itself\nEXTTRAIL dirdat/aa\nMAP a.\"B\", TARGET c.*, COLMAP (USEDEFAULTS, #m (y, 2)), FILTER (y <> -1.5 AND (z = 1));";

fn files_in(directory: &Path, extension: &str, found: &mut Vec<String>) {
    let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        if path.is_dir() {
            files_in(&path, extension, found);
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(fs::read_to_string(path).unwrap());
        }
    }
}

fn corpus() -> Vec<String> {
    let (root, mut files, mut pages) =
        (Path::new(env!("CARGO_MANIFEST_DIR")), vec![MACROS.to_owned(); 4], Vec::new());
    files_in(&root.join("examples"), "prm", &mut files);
    files_in(&root.join("docs"), "md", &mut pages);
    let blocks = pages.iter().flat_map(|page| page.split("```").skip(1).step_by(2));
    files.extend(blocks.filter(|block| block.starts_with('\n')).map(str::to_owned));
    files
}

#[test]
fn any_parameter_file_is_parsed_or_refused() {
    fuzz(
        "parameters::any_parameter_file_is_parsed_or_refused",
        3000,
        |_| (),
        |_| {
            let (corpus, reference) = (corpus(), params::reference_page() + &params::function_reference());
            let is_part = |letter: char| letter.is_ascii_uppercase() || letter == '@';
            let mut words: Vec<&str> =
                reference.leak().split(|letter| !is_part(letter)).filter(|word| word.len() > 2).collect();
            words.extend(SYNTAX.split(' ').cycle().take(words.len()));
            Box::new(move |rng| {
                let mut lines: Vec<String> =
                    rng.choice(&corpus).unwrap().split('\n').map(str::to_owned).collect();
                for _ in 0..rng.usize(1..3) {
                    mutate::one_of(rng, &mut lines, |rng, line| match rng.u8(..6) {
                        0 => {
                            *line = (0..rng.usize(1..6))
                                .map(|_| format!("{} ", rng.choice(&words).unwrap()))
                                .collect()
                        }
                        1 => line.extend([
                            ", ",
                            rng.choice(&words).unwrap(),
                            " ",
                            &mutate::text(rng, "1", &words),
                        ]),
                        _ => *line = mutate::text(rng, line, &words),
                    });
                }
                let text = lines.join("\n");
                let included = if rng.u8(..4) == 0 { text.as_str() } else { "GETTRUNCATES" };
                params::mask_passwords(&text);
                let checked =
                    params::File::expand("fuzz.prm", &text, &|_| Ok(included.to_owned())).and_then(|file| {
                        params::check(&file, None).unwrap_or_else(|| params::check_fragment(&file)).outcome
                    });
                checked.inspect_err(|refusal| assert!(!refusal.to_string().is_empty())).is_ok()
            })
        },
    );
}
