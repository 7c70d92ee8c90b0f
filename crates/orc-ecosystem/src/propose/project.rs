//! A project of a repo, with the ways to install and to check it.

use super::Candidate;

/// What one ecosystem finds in one folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// The path from the top of the repo, which is empty for the top itself.
    pub folder: String,
    /// The name of the ecosystem, such as `Python`.
    pub ecosystem: &'static str,
    /// There is at least one. The most likely comes first, and those that lack a program last.
    pub candidates: Vec<Candidate>,
}

impl Project {
    /// Returns the program to install if no candidate can run.
    pub fn missing_program(&self) -> Option<&str> {
        let best = self.candidates.first()?;
        best.missing_programs.first().map(String::as_str)
    }
}
