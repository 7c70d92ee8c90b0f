//! One line of the table that the benchmark prints.

use std::fmt;

pub const HEADER: &str = "| Work | Measured | Target | Holds |\n|---|---|---|---|";

pub struct Row {
    pub work: String,
    pub measured: String,
    pub target: &'static str,
    /// Whether the measurement meets the target.
    pub holds: bool,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let holds = if self.holds { "yes" } else { "**no**" };
        write!(
            f,
            "| {} | {} | {} | {holds} |",
            self.work, self.measured, self.target
        )
    }
}
