//! What `trailgate check` finds.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Pass,
    Warn,
    Fail,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub level: Level,
    pub topic: &'static str,
    pub detail: String,
    /// Statements that put it right.
    pub fix: Vec<String>,
}

impl Finding {
    pub fn pass(topic: &'static str, detail: impl Into<String>) -> Finding {
        Finding { level: Level::Pass, topic, detail: detail.into(), fix: Vec::new() }
    }

    pub fn warn(topic: &'static str, detail: impl Into<String>) -> Finding {
        Finding { level: Level::Warn, ..Finding::pass(topic, detail) }
    }

    pub fn fail(topic: &'static str, detail: impl Into<String>) -> Finding {
        Finding { level: Level::Fail, ..Finding::pass(topic, detail) }
    }

    pub fn fixed_by(mut self, sql: impl Into<String>) -> Finding {
        self.fix.push(sql.into());
        self
    }

    /// `problems`, or one pass if there are none.
    pub fn or_pass(problems: Vec<Finding>, topic: &'static str, detail: &str) -> Vec<Finding> {
        if problems.is_empty() { vec![Finding::pass(topic, detail)] } else { problems }
    }
}
