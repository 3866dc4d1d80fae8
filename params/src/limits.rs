//! Limits that keep the time and memory that a file takes in proportion to its size.

use crate::diagnostic::Mistake;
use crate::draft::Draft;

/// Looking for a near keyword takes far longer than reading a sound line.
const MOST_MISTAKES: usize = 1000;
const MOST_RULES: usize = 1000;
/// Each MAP keeps its own copy of the rules above it.
const MOST_COPIED_RULES: usize = 1_000_000;

#[derive(Default)]
pub struct Limits {
    maps: usize,
    copied_rules: usize,
}

impl Limits {
    /// Call it after each statement. If the draft has passed a limit, that becomes its first mistake.
    pub fn are_passed(&mut self, draft: &mut Draft) -> bool {
        let new_maps =
            draft.maps.get(std::mem::replace(&mut self.maps, draft.maps.len())..).unwrap_or_default();
        self.copied_rules += new_maps.iter().map(|map| map.errors.rules.len()).sum::<usize>();
        let passed = match () {
            () if draft.mistakes.len() > MOST_MISTAKES => {
                format!("it has more than {MOST_MISTAKES} mistakes")
            }
            () if draft.errors.rules.len() > MOST_RULES => {
                format!("more than {MOST_RULES} REPERROR rules are in force")
            }
            () if self.copied_rules > MOST_COPIED_RULES => {
                "its MAPs have more than a million REPERROR rules between them".into()
            }
            () => return false,
        };
        draft.mistakes.insert(0, Mistake::in_file(format!("{passed}, and was read no further")));
        true
    }
}
