//! Judges from a failed job's own words whether a denial is why it failed.

use super::{Denial, DenialKind};

/// What programs say when they cannot reach a host, in lower case.
const NETWORK_ERRORS: &[&str] = &[
    "403 forbidden",
    "403: forbidden",
    "cannot connect",
    "connection refused",
    "connectionerror",
    "could not connect",
    "could not resolve",
    "couldn't connect",
    "dial tcp",
    "eai_again",
    "econnrefused",
    "enotfound",
    "error: 403",
    "failed to connect",
    "fetch failed",
    "name or service not known",
    "name resolution",
    "network is unreachable",
    "proxyerror",
    "sandbox refused",
    "tunnel",
    "unknownhost",
];

/// What programs say when they may not use a path, in lower case.
const ACCESS_ERRORS: &[&str] = &["eacces", "permission denied", "read-only file system"];

/// What compilers and tests say of a mistake in the code, in lower case.
const CODE_ERRORS: &[&str] = &[
    "assertion ",
    "assertionerror",
    "assertionfailed",
    "cannot find symbol",
    "compilation error",
    "compilation failed",
    "could not compile",
    "error ts",
    "error[e",
    "indentationerror",
    "nameerror",
    "referenceerror",
    "syntax error",
    "syntaxerror",
];

impl Denial {
    /// Tells whether `text` has the name of the host, the port, the file or the variable.
    pub fn is_named_in(&self, text: &str) -> bool {
        let name = self.name.as_str();
        match self.kind {
            DenialKind::Host => self
                .endpoint()
                .is_some_and(|endpoint| has_word(&text.to_ascii_lowercase(), &endpoint.host)),
            DenialKind::Port => has_word(text, name.rsplit(':').next().unwrap_or(name)),
            DenialKind::Read | DenialKind::Write | DenialKind::Socket => {
                text.contains(name.trim_start_matches('~'))
            }
            DenialKind::Variable => has_word(text, name),
        }
    }

    /// Tells whether `text` names it, or has an error of the kind that it causes.
    pub fn shows_in(&self, text: &str) -> bool {
        let errors = match self.kind {
            DenialKind::Host | DenialKind::Port => NETWORK_ERRORS,
            DenialKind::Read | DenialKind::Write | DenialKind::Socket => ACCESS_ERRORS,
            DenialKind::Variable => &[],
        };
        self.is_named_in(text) || has_any(text, errors)
    }

    /// Tells whether it may be why a job failed with this `output`.
    ///
    /// A program can fail of a denial without a word, so it may unless the output reports a mistake
    /// in the code, and shows no trace of the denial from there on.
    pub fn may_explain(&self, output: &str) -> bool {
        for line in output.lines().rev() {
            if self.shows_in(line) {
                return true;
            }
            if has_any(line, CODE_ERRORS) {
                return false;
            }
        }
        true
    }
}

/// Tells whether `text` has one of `phrases`, which are in lower case, in any case.
pub fn has_any(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// Tells whether `text` has `word`, and not just as a part of a longer word.
fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(is_letter) && !text[start + word.len()..].starts_with(is_letter)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_explains_a_failure_unless_a_mistake_in_the_code_has_the_last_word() {
        let denial = Denial::new(DenialKind::Host, "stats.example:443");
        for (output, expected) in [
            ("", true),
            ("make: *** [test] Error 22", true),
            ("curl: (56) CONNECT tunnel failed, response 403", true),
            ("AssertionError: no answer from Stats.example", true),
            ("SyntaxError: bad\nretrying stats.example", true),
            ("cannot reach stats.example\nAssertionError: 2 != 3", false),
            ("error[E0308]: mismatched types\n --> src/lib.rs", false),
        ] {
            assert_eq!(denial.may_explain(output), expected, "{output}");
        }
    }

    #[test]
    fn a_port_or_a_variable_is_named_only_by_a_whole_word() {
        let port = Denial::new(DenialKind::Port, "localhost:5432");
        assert!(port.is_named_in("port 5432 failed") && !port.is_named_in("pid 154321"));
        let variable = Denial::new(DenialKind::Variable, "API_KEY");
        assert!(variable.is_named_in("'API_KEY'") && !variable.is_named_in("MY_API_KEY"));
    }
}
