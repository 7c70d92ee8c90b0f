//! What read-only agents are asked: an RFC, a plan, a diagnosis, a walk through acceptance lines.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::marker::{EXAMPLE_ERROR, SENTINEL, defuse};
use crate::names::RepoName;
use crate::plan::Problem;
use crate::suggest::quoted;

/// A prompt, but for the instructions of its role.
pub struct Question {
    pub title: String,
    sections: Vec<(&'static str, String)>,
    /// What to write, and the marker to end with.
    answer: (&'static str, &'static str),
}

const WRITE_IT: &str = "Write it, in Markdown, to the file that `$ORC_OUTPUT` names.";
const SUMMARY: &str = r#"{"status":"ok","artifact":"<a summary in one line>"}"#;

const PLAN_FORMAT: &str = "\
```markdown
# <Title of the change>

<What every worker should know.>

## Repo touchpoints
- <repo>: <what changes there>

Merge order: <repo> → <repo>

## Cross-repo contract
<Only where repos have to agree.>

### Slice 1 — <Title, which becomes the commit's subject>
- repo: <repo>
- touchpoints: <path>, <path>
- depends_on: []
- acceptance:
  - <something that can be tried>

<What to do, for a worker who reads no other slice.>
```

`depends_on` lists the numbers of other slices. In one repo, slices run in order unless their touchpoints are disjoint.";

impl Question {
    pub fn rfc(goal: &str) -> Self {
        let wanted = "Before any plan is made, a person has to agree on the design. Write a short RFC: the problem, \
                      what you propose, the interfaces that change, the alternatives that you dropped and why, and \
                      the risks. It has no slices.";
        Self {
            title: "Write an RFC".into(),
            sections: vec![("Goal", goal.into()), ("What is wanted now", wanted.into())],
            answer: (WRITE_IT, SUMMARY),
        }
    }

    /// `earlier` is a draft that orc has refused, and why.
    pub fn plan(goal: &str, rfc: Option<&str>, earlier: Option<(&str, &[Problem])>) -> Self {
        let mut sections = vec![
            ("Goal", goal.into()),
            (
                "The design, which has been accepted",
                rfc.unwrap_or_default().into(),
            ),
            ("The form of a plan", PLAN_FORMAT.into()),
        ];
        if let Some((draft, problems)) = earlier {
            sections.push(("Your last draft", draft.into()));
            let problems = problems.iter().map(|problem| format!("- {problem}\n"));
            sections.push((
                "Its problems: mend them, and write the whole plan again",
                problems.collect(),
            ));
        }
        Self {
            title: "Write a plan".into(),
            sections,
            answer: (WRITE_IT, SUMMARY),
        }
    }

    pub fn diagnosis(symptom: &str) -> Self {
        Self {
            title: "Write a diagnosis".into(),
            sections: vec![("Symptom", symptom.into())],
            answer: (
                WRITE_IT,
                r#"{"status":"ok","artifact":"<the name of the repo to fix, and nothing else>"}"#,
            ),
        }
    }

    pub fn walk(lines: &[String], services: &[(String, String)], contract: Option<&str>) -> Self {
        let numbered = (1..)
            .zip(lines)
            .map(|(number, line)| format!("{number}. {line}\n"));
        let services = services
            .iter()
            .map(|(name, value)| format!("- `${name}` is {value}\n"));
        Self {
            title: "Try the acceptance lines".into(),
            sections: vec![
                ("Acceptance", numbered.collect()),
                ("Services, running on 127.0.0.1", services.collect()),
                ("Cross-repo contract", contract.unwrap_or_default().into()),
            ],
            answer: (
                "Give one finding for each line. Files that you put in the folder `$ORC_EVIDENCE` are kept.",
                r#"{"status":"ok","findings":[{"line":<number>,"passed":<true or false>,"evidence":"<what you saw>"}]}"#,
            ),
        }
    }

    pub fn render(&self, instructions: &str, repos: &[RepoName]) -> String {
        let mut text = format!(
            "# {}\n\n{}\n\nYour working directory has a read-only checkout of each of these repos: {}. You can \
             write in `$TMPDIR`.\n",
            self.title,
            instructions.trim(),
            quoted(repos)
        );
        for (heading, body) in self
            .sections
            .iter()
            .filter(|(_, body)| !body.trim().is_empty())
        {
            let _ = write!(text, "\n## {heading}\n\n{}\n", body.trim());
        }
        let (what, marker) = self.answer;
        format!(
            "{}\n## How to answer\n\nNobody will answer a question. {what} End your last message with these two \
             lines, filled in:\n\n{SENTINEL}\n{marker}\n\nIf it cannot be done, end with these:\n\n{SENTINEL}\n\
             {EXAMPLE_ERROR}\n",
            defuse(&text)
        )
    }
}

/// What a QA agent says of one acceptance line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tried {
    pub line: usize,
    pub passed: bool,
    #[serde(default)]
    pub evidence: String,
}

/// One result for each of `count` lines. A line passes only if the agent says so, shows why, and never says otherwise.
pub fn results(findings: &[Tried], count: usize) -> Vec<Tried> {
    let result = |line| {
        let failed = |why: &str| Tried {
            line,
            passed: false,
            evidence: why.into(),
        };
        match findings
            .iter()
            .filter(|tried| tried.line == line)
            .min_by_key(|tried| tried.passed)
        {
            None => failed("the agent did not try it"),
            Some(tried) if tried.passed && tried.evidence.trim().is_empty() => {
                failed("the agent gave no evidence")
            }
            Some(tried) => tried.clone(),
        }
    };
    (1..=count).map(result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_was_skipped_unproven_or_contradicted_fails() {
        let tried = |line, passed, evidence: &str| Tried {
            line,
            passed,
            evidence: evidence.into(),
        };
        let said = [
            tried(1, true, "200"),
            tried(3, true, " "),
            tried(4, true, "200"),
            tried(4, false, "500"),
        ];
        let passed: Vec<_> = results(&said, 4).iter().map(|tried| tried.passed).collect();
        assert_eq!(passed, [true, false, false, false]);
    }
}
