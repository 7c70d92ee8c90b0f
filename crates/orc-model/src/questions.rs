//! The prompts for read-only agents: write an RFC, a plan or a diagnosis, or test a flow.

use serde::{Deserialize, Serialize};

use crate::marker::{EXAMPLE_ERROR, SENTINEL, defuse};
use crate::names::RepoName;
use crate::plan::Problem;
use crate::prompt::section;
use crate::suggest::quoted;

/// A prompt, without the instructions of its role.
pub struct Question {
    pub title: String,
    /// The Markdown sections that say what is asked.
    sections: String,
    /// Where the agent puts its answer.
    how_to_answer: &'static str,
    /// The JSON of the marker to end with.
    marker: &'static str,
    /// Whether the agent's checkouts are set up and writable, so that it can run the code.
    runs_code: bool,
}

const WRITE_TO_FILE: &str = "Write it, in Markdown, to the file that `$ORC_OUTPUT` names.";
const SUMMARY_MARKER: &str = r#"{"status":"ok","artifact":"<a summary in one line>"}"#;
const DIAGNOSIS_MARKER: &str =
    r#"{"status":"ok","artifact":"<the name of the repo to fix, and nothing else>"}"#;
const FINDINGS_MARKER: &str = concat!(
    r#"{"status":"ok","findings":"#,
    r#"[{"line":<number>,"passed":<true or false>,"evidence":"<what you saw>"}]}"#
);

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
  - <something that can be tested>

<What to do, for a worker who reads no other slice.>
```

`depends_on` lists the numbers of other slices. In one repo, slices run in order unless their \
touchpoints are disjoint. Add `- changes_tests: true` to a slice only if the goal changes behaviour \
that an existing test asserts; that lets its worker change tests without a review.";

impl Question {
    /// Asks for a design that a person can accept before any plan is made.
    pub fn rfc(goal: &str) -> Self {
        let request = "Before any plan is made, a person has to agree on the design. Write a short \
                       RFC: the problem, what you propose, the interfaces that change, the \
                       alternatives that you dropped and why, and the risks. It has no slices.";
        Self {
            title: "Write an RFC".into(),
            sections: section("Goal", goal) + &section("What to write", request),
            how_to_answer: WRITE_TO_FILE,
            marker: SUMMARY_MARKER,
            runs_code: false,
        }
    }

    /// Asks for a plan. `refused` is an earlier draft, with the problems that orc found in it.
    pub fn plan(goal: &str, rfc: Option<&str>, refused: Option<(&str, &[Problem])>) -> Self {
        let mut sections = section("Goal", goal);
        sections += &section(
            "The design, which has been accepted",
            rfc.unwrap_or_default(),
        );
        sections += &section("The format of a plan", PLAN_FORMAT);
        if let Some((draft, problems)) = refused {
            let list: String = problems
                .iter()
                .map(|problem| format!("- {problem}\n"))
                .collect();
            sections += &section("Your last draft", draft);
            sections += &section(
                "Its problems: fix them, and write the whole plan again",
                &list,
            );
        }
        Self {
            title: "Write a plan".into(),
            sections,
            how_to_answer: WRITE_TO_FILE,
            marker: SUMMARY_MARKER,
            runs_code: false,
        }
    }

    /// Asks for the cause of a symptom, and the repo in which to fix it.
    pub fn diagnosis(symptom: &str) -> Self {
        Self {
            title: "Write a diagnosis".into(),
            sections: section("Symptom", symptom),
            how_to_answer: WRITE_TO_FILE,
            marker: DIAGNOSIS_MARKER,
            runs_code: true,
        }
    }

    /// Asks an agent to test acceptance criteria. `services` holds each port's variable and value.
    pub fn walk(
        criteria: &[String],
        services: &[(String, String)],
        contract: Option<&str>,
    ) -> Self {
        let numbered: String = (1..)
            .zip(criteria)
            .map(|(number, criterion)| format!("{number}. {criterion}\n"))
            .collect();
        let ports: String = services
            .iter()
            .map(|(name, value)| format!("- `${name}` is {value}\n"))
            .collect();
        let mut sections = section("Acceptance", &numbered);
        sections += &section("Services, running on 127.0.0.1", &ports);
        sections += &section("Cross-repo contract", contract.unwrap_or_default());
        Self {
            title: "Try the acceptance lines".into(),
            sections,
            how_to_answer: "Give one finding for each line. Files that you put in the folder \
                            `$ORC_EVIDENCE` are kept.",
            marker: FINDINGS_MARKER,
            runs_code: true,
        }
    }

    /// Returns the whole prompt, for an agent that can read `repos`.
    pub fn render(&self, instructions: &str, repos: &[RepoName]) -> String {
        let Self {
            title,
            sections,
            how_to_answer,
            marker,
            runs_code,
        } = self;
        let (kind, writing) = if *runs_code {
            (
                "scratch",
                "The project's setup has run there, so you can build and run the code. Leave tracked \
                 files as they are. Whatever you write there or in `$TMPDIR` is thrown away.",
            )
        } else {
            ("read-only", "You can write in `$TMPDIR`.")
        };
        let request = format!(
            "# {title}\n\n{}\n\nYour working directory has a {kind} checkout of each of these \
             repos: {}. {writing}\n{sections}",
            instructions.trim(),
            quoted(repos)
        );
        format!(
            "{}\n## How to answer\n\n\
             Nobody will answer a question. {how_to_answer} End your last message with these two \
             lines, filled in:\n\n{SENTINEL}\n{marker}\n\n\
             If it cannot be done, end with these:\n\n{SENTINEL}\n{EXAMPLE_ERROR}\n",
            defuse(&request)
        )
    }
}

/// What a QA agent says about one acceptance criterion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CriterionResult {
    /// The number of the criterion, counted from 1.
    pub line: usize,
    pub passed: bool,
    #[serde(default)]
    pub evidence: String,
}

/// Returns one result for each of `count` criteria.
///
/// A criterion passes only if the agent reports a pass with evidence, and reports no failure of it.
pub fn results(findings: &[CriterionResult], count: usize) -> Vec<CriterionResult> {
    (1..=count).map(|line| result_of(line, findings)).collect()
}

fn result_of(line: usize, findings: &[CriterionResult]) -> CriterionResult {
    let failed = |why: &str| CriterionResult {
        line,
        passed: false,
        evidence: why.into(),
    };
    // `false` sorts first, so a failure wins over a pass.
    let worst = findings
        .iter()
        .filter(|finding| finding.line == line)
        .min_by_key(|finding| finding.passed);
    match worst {
        None => failed("the agent did not try it"),
        Some(finding) if finding.passed && finding.evidence.trim().is_empty() => {
            failed("the agent gave no evidence")
        }
        Some(finding) => finding.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_was_skipped_unproven_or_contradicted_fails() {
        let tried = |line, passed, evidence: &str| CriterionResult {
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
