//! Plans in the styles of other tools, and dependencies as people word them.

use super::*;
use crate::names::RepoName;

#[track_caller]
fn read(text: &str) -> Plan {
    parse(text, &[RepoName::new("app")]).unwrap()
}

#[track_caller]
fn refused_lines(text: &str) -> Vec<usize> {
    let problems = parse(text, &[RepoName::new("app")]).unwrap_err();
    problems.iter().map(|problem| problem.line).collect()
}

fn titles(slices: &[Slice]) -> Vec<&str> {
    slices.iter().map(|slice| slice.title.as_str()).collect()
}

fn waits(plan: &Plan) -> Vec<Vec<u32>> {
    plan.prerequisites().into_values().collect()
}

/// Returns a plan of three slices, of which the last has `text`.
fn with_third(text: &str) -> String {
    format!("## Task 1: A\n## Task 2: B\n## Task 3: C\n{text}")
}

#[test]
fn each_style_gives_the_same_slices() {
    for text in [
        "# Plan\n## 1. Goal\n## Tasks\n### 1. Parser\nText\n### 2) Printer\n## Risks\n### 1. Time",
        "## Implementation steps\n### **1. Parser**\n- [ ] 1. a\n### 2. Printer\n- [ ] 1. b",
        "### Step 1: Parser\n### Step 2: Printer",
        "## Phase 1: Parser\n- [ ] a\n## Phase 2: Printer\n- [ ] b",
        "#### TASK-001: Parser\n#### TASK-002: Printer",
        "## 🔧 Task 1：Parser\n## Task 2 Printer",
        "## Task 1: Parser\n### Task 1a: Lexer\n### Task 1b: Tree\n## Task 2: Printer",
        "## Phase 1\n### Task 1.1: Parser\n## Phase 2\n### Task 2.1: Printer",
        "# Plan\n- [ ] 1. Parser\n  - a\n- [ ] 1.1 Lexer\n  - [ ]* 1.2 Tests\n\n- [-] 2. Printer",
        "## 1. Core\n- [ ] 1.1 Parser\n- [ ] 1.2 Printer",
        "## Phase 1\n- [ ] T001 Parser\n- [ ] **T002** [P] Printer\n## Gates\n- [ ] All is tested",
        "- [ ] T001 Parser\n- [ ] Printer",
        "- [ ] Parser\n  - [ ] a\n- [ ] Printer\n## Acceptance criteria\n- [ ] It works",
        "## Steps\n1. Parser\n   1. a\n2. Printer\n## Test plan\n1. Run it",
        "## Implementation units\n### U1. Parser\n### U2. Printer",
        "## Tasks\n- [ ] Parser\n## Output\n- [ ] Printer\n## Test plan\n- [ ] Run it",
        "## Tasks\n- [ ] 1. Parser\n## Output\n- [ ] Printer",
        "# Tasks\nRead first:\n1. The manual\n## Core\n- [ ] Parser\n- [ ] Printer",
        "## Phase 1: In\n### Task 1: Parser\n- [ ] a\n## Phase 2: Out\n- [ ] Printer",
        "## Phase 1: In\n### Step 1: Parser\n## Phase 2: Out\n### Step 1: Printer",
        "## Steps\n1. Parser\n1. Printer",
        "## In\n- [ ] 1. Parser\n## Out\n- [ ] 1. Printer",
        "## Task 1: Parser\n## Task 2: Printer\n## 3. Risks",
    ] {
        let plan = read(text);
        assert_eq!(titles(&plan.slices), ["Parser", "Printer"], "{text}");
        assert_eq!(waits(&plan), [vec![], vec![1]], "{text}");
    }
}

#[test]
fn no_line_is_lost() {
    let text = "# Tasks for tokens\nintro\n## Phase 1\n**Purpose**: purpose\n\n- [ ] T001 first\nwrapped\n  \
                - detail\n    - deeper\n\n**Checkpoint**: checkpoint\n- [x] T002 second\n- [ ] T003 third\n## Notes\nnote";
    let plan = read(text);
    assert_eq!(
        plan.slices[0].description,
        "wrapped\n  - detail\n    - deeper"
    );
    for word in [
        "intro",
        "Phase 1",
        "purpose",
        "checkpoint",
        "second",
        "note",
    ] {
        assert!(plan.context.contains(word), "{word}");
    }
    let long = "word ".repeat(200) + "end";
    let plan = read(&format!("- [ ] T001 {long}"));
    assert!(plan.slices[0].title.len() < 130);
    assert_eq!(plan.slices[0].description, long);
}

#[test]
fn the_parts_of_a_slice_become_one_task() {
    let plan = read(
        "## Task 1: A\n## Task 2: B\n### Task 2a: Lexer\n- acceptance: x\n- depends_on: 1\n\
         ### Task 2b: Tree\n- acceptance: y\n- depends_on: 2a\n## Task 3: C\n- depends_on: Task 2b",
    );
    let [_, second, third] = plan.slices.as_slice() else {
        panic!("{plan:#?}")
    };
    assert_eq!(second.description, "### Task 2a: Lexer\n### Task 2b: Tree");
    assert_eq!(second.acceptance, ["x", "y"]);
    assert_eq!(
        (&second.depends_on, &third.depends_on),
        (&vec![1], &vec![2])
    );

    let text = "## Task 1: A\n### Task 1a: B\n- repo: api\n### Task 1b: C\n- repo: ui";
    let problems = super::tests::read(text).unwrap_err();
    assert_eq!((problems.len(), problems[0].line), (1, 5));
}

#[test]
fn slices_without_whole_numbers_get_free_ones() {
    let plan = read("## Task 1a: A\n## Task 1b: B\n## Task 2: C\n- depends_on: 1");
    let names: Vec<_> = plan.slices.iter().map(|s| (s.number, s.name())).collect();
    assert_eq!(names, [(1, "1a".into()), (3, "1b".into()), (2, "2".into())]);
    assert_eq!(plan.slices[2].depends_on, [1, 3]);
}

#[test]
fn p_marks_run_together_within_their_phase() {
    let plan = read(
        "## Phase 1\n- [ ] T001 A\n- [ ] T002 [P] B\n- [ ] T003 [P] [US1] C\n- [ ] T004 [P] D (depends on T003)\n\
         ## Phase 2\n- [ ] T005 [P] E\n- [ ] T006 [P] F\n- [ ] T007 G",
    );
    let expected: [&[u32]; 7] = [&[], &[1], &[1], &[3], &[2, 4], &[2, 4], &[5, 6]];
    assert_eq!(waits(&plan), expected);
    assert_eq!(plan.slices[2].title, "[US1] C");
}

#[test]
fn what_is_ticked_is_done() {
    for first in [
        "- [x] 1. Parser\n- [ ] 2. Printer\n ",
        "- [X] T001 Parser\n- [ ] T002 Printer\n ",
        "## Task 1: Parser ✅\n## Task 2: Printer\n",
        "## Task 1: Parser - ✅ Complete (May 3)\n## Task 2: Printer\n",
        "## Task 1: Parser\n- [x] **Step 1: Test**\n\nRun it.\n## Task 2: Printer\n",
        "- [x] 1. Parser\n  - [ ]* 1.1 Fuzz it\n- [ ] 2. Printer\n ",
        "## [x] Task 1: Parser\n## [ ] Task 2: Printer\n",
        "## ~~Task 1: Parser~~\n## Task 2: Printer\n",
        "## Task 1: Parser\n**Status:** Done\n## Task 2: Printer\n**Status:** not done\n",
        "## Task 1: Parser\n- [x] a\n- [x] b\n## Task 2: Printer\n- [x] a\n- [ ] b\n",
        "- [x] Task 1\n- [ ] Task 2\n## Task 1: Parser\n## Task 2: Printer\n- acceptance:\n  - [x] a\n",
    ] {
        let plan = read(&format!("{first} - depends_on: 1"));
        assert_eq!(titles(&plan.done), ["Parser"], "{first}");
        assert_eq!(titles(&plan.slices), ["Printer"], "{first}");
        assert_eq!(plan.slices[0].depends_on, [0; 0], "{first}");
    }
}

#[test]
fn a_slice_that_may_have_work_left_stays_open() {
    for text in [
        "## Slice 1: A\n- [x] The design is agreed\n\nNow build it.",
        "## Slice 1: A\n- [x] schema\n- endpoint",
        "## Slice 1: A\nPrerequisites:\n- [x] schema",
        "## Slice 1: A\nA finished job has\n- status: completed",
        "## Slice 1: A\n## Reviews\n- [x] Task 1 was discussed\n- [ ] Task 12 in the tracker is closed",
        "- [x] 1. A\n  - [x] 1.1 Lexer\n  - [ ] 1.2 Tree",
    ] {
        assert_eq!(titles(&read(text).slices), ["A"], "{text}");
    }
}

#[test]
fn a_bold_item_keeps_the_paragraphs_below_it() {
    let plan = read(
        "- [ ] **Unit 1: A**\n\nWrite it.\n\n- [ ] **Unit 2: B**\n\n**Dependencies:** U1.\n## Risks\nNone.",
    );
    assert_eq!(plan.slices[0].description, "Write it.");
    assert_eq!(plan.slices[1].depends_on, [1]);
    assert_eq!(plan.context, "## Risks\nNone.");
}

#[test]
fn a_dependency_is_read_however_it_is_worded() {
    for text in [
        "- depends_on = [1, 2]",
        "- depends_on：1，２",
        "- depends\u{2011}on: 1-2",
        "- Depends on Slice 1 and Slice 2",
        "Depends on 1, 2.",
        "**Depends on:** Task 1 being green, and Task 2's types.",
        "**Dependencies**: TASK-001, TASK-002",
        "- blocked by: #1, #2",
        "- Requires: Tasks 1 through 2",
        "### Dependencies\n- Task 1 (the lexer)\n- serde\n- Task 2: B",
        "- note\n  - _Depends on: T001–T002_",
        "Write it. This task depends on Tasks 1 and 2, which define the types.",
        "## Order\n- Task 1 blocks Task 3\n- Task 3 depends on Task 2",
        "## Order\nTask 3 depends on Task 1, Task 3 depends on Task 2",
        "## Order\n- **Task 3 (C)**: depends on Tasks 1 and 2",
        "Depends on the types from Task 1. It needs Task 2 as well.",
        "Write it (depends on\nTask 1,\nTask 2).",
        "Blocked on Task 1 (after Task 2)",
        "| Depends on | Task 1, Task 2 |",
        "- depends_on: Task 1: A and Task 2: B",
        "- depends_on: 1, 2 — like Task 7",
        "- depends_on -> 1, 2",
        "- Depends on — Slices 1 and 2",
        "Prereqs: Task 1, Task 2",
        "- blockedBy: 1, 2",
        "**Dependencies**\n\n- 1\n- 2",
        "It builds on Task 1. It must come after Task 2.",
        "Waits for Task 1. It is dependent on Task 2.",
        "## Order\nTasks 1 and 2 must come before Task 3",
    ] {
        assert_eq!(
            read(&with_third(text)).slices[2].depends_on,
            [1, 2],
            "{text}"
        );
    }
}

#[test]
fn other_prose_is_no_dependency() {
    for text in [
        "It does not depend on Task 1.",
        "It does not\ndepend on Task 1.",
        "It depends on 2 libraries.",
        "- Dependencies: serde 1.0",
        "- Requires: 2",
        "**Depends on:** None, it can run in parallel with Task 2.",
        "- _Requirements: 1.1, 2_",
        "In the wizard, step 2 depends on step 1.",
        "It depends on phase 2 of the roadmap.",
        "- Requires: step 4 of the login",
        "After Task 1, the old parser is gone.",
        "The lock blocks 2 threads.",
        "```\ndepends on Task 1\n```",
    ] {
        assert_eq!(
            read(&with_third(text)).slices[2].depends_on,
            [0; 0],
            "{text}"
        );
    }
}

#[test]
fn what_is_unclear_is_refused_with_its_line() {
    for text in [
        "- depends_on: the review",
        "- depends_on: Task 1 being green and 2",
        "- depends_on: Task 1 but not Task 2",
        "- depends_on: Task 1, not Task 2",
        "- depends_on: 1, the parser",
        "- Depends on Slice 7",
        "- Dependencies: Phase 1",
        "## 4. Printer",
    ] {
        assert_eq!(refused_lines(&with_third(text)), [4], "{text}");
    }
    assert_eq!(refused_lines("- [ ] Task 2: B\n## Task 1: A"), [1]);
    assert_eq!(
        refused_lines("**Cross-repo contract**\n\nIt is 201.\n## Task 1: A"),
        [1]
    );
    assert_eq!(
        refused_lines("## Steps\n1. A\n1. B\n2. C (depends on 1)"),
        [4]
    );
}

#[test]
fn a_contract_is_found_however_its_heading_is_typed() {
    for heading in [
        "Cross\u{2011}repo contract",
        "Cross–repo Contract (frozen)",
        "Cross\u{ad}-repo contracts",
        "2. 🔒 Cross-repository contract",
        "Cross-repo contarct",
        "Cross-repo API contract",
        "Cross-repo contract—frozen",
    ] {
        let plan = read(&format!("# T\n## {heading}\nIt is 201.\n## Task 1: A"));
        assert_eq!(plan.contract.as_deref(), Some("It is 201."), "{heading}");
    }
}

#[test]
fn a_text_without_a_list_of_work_says_so() {
    let text =
        "# Plan\n## 1. Goal\nParse it.\n## 2. Risks\n- time\n## Open questions\n- [ ] Which?";
    let problems = parse(text, &[RepoName::new("app")]).unwrap_err();
    assert_eq!(problems[0].kind, ProblemKind::NoSlices);
    // The planner is not offered an empty file.
    let problems = parse("\n", &[RepoName::new("app")]).unwrap_err();
    assert_eq!(problems[0].kind, ProblemKind::Other);
}

#[test]
fn code_outside_a_fence_is_no_field() {
    for code in [
        "repo = Repo.open(\"x\")",
        "- `repo = Repo.open(path)` opens it",
        "repo = self.repo",
        "repo = await open",
        "repo := open",
        "repo::open",
        "repo = other;",
        "repo: Repo,",
        "repo: Repo = open()",
        "agent: Option<Agent>",
        "agent = agents[0]",
        "agents = []",
        "repos = load()",
        "acceptance = compute(x)",
        "touchpoints = find(a, b)",
        "depends_on = models.ForeignKey(Job)",
    ] {
        let plan = read(&format!("## Task 1: A\n- repo: app\n\n{code}"));
        assert_eq!(plan.slices[0].description, code);
    }
    let plan =
        read("## Task 1: A\nagent = codex\nacceptance: parse() works;\ntouchpoints = a,\n  b");
    assert_eq!(plan.slices[0].agent.as_deref(), Some("codex"));
    assert_eq!(plan.slices[0].acceptance, ["parse() works;"]);
    assert_eq!(plan.slices[0].touchpoints, ["a", "b"]);
    assert_eq!(refused_lines("## Task 1: A\nrepo = ap"), [2]);
}

fn warned_lines(text: &str) -> Vec<usize> {
    let warnings = read(text).warnings;
    warnings.iter().map(|warning| warning.line).collect()
}

#[test]
fn work_that_gets_no_task_is_listed() {
    let cases: [(&str, &[usize]); 9] = [
        ("---\nname: p\ntodos:\n  - id: b\n---\n## Task 1: A", &[3]),
        ("---\nname: p\ntodos: []\n---\n## Task 1: A", &[]),
        ("## Task 1: A\n- [ ] a\n## Later\n- [ ] b\n- [x] c", &[4]),
        ("- [ ] A\n## Input validation\n- [ ] b", &[3]),
        ("- [x] 1. A\n  - [ ] a\n- [ ] 2. B", &[2]),
        ("## Task 1: A\n## Docs\n## Task 2: B\n## Background", &[2]),
        ("# P\n## Tasks\n### 1. A\n### Docs\n### Risks", &[4]),
        ("## Tasks\n### 1. A\n## Design\n### Storage", &[]),
        ("- [ ] Task 1\n- [ ] B\n## Task 1: A\n## Task 2: B", &[]),
    ];
    for (text, lines) in cases {
        assert_eq!(warned_lines(text), lines, "{text}");
    }
}

#[test]
fn an_order_that_was_not_read_is_listed_if_slices_may_run_together() {
    let together = "## Task 1: A\n- touchpoints: a\n## Task 2: B\n- touchpoints: b\n\n";
    for text in [
        "Do this after Task 1 lands.",
        "Depends on the previous slice.",
        "> Depends on: Task 1",
        "- needs: [1]",
        "Task 1 → Task 2",
        "| Task | Depends on |",
    ] {
        assert_eq!(warned_lines(&format!("{together}{text}")), [6], "{text}");
        assert_eq!(warned_lines(&with_third(text)), [0; 0], "{text}");
    }
    for text in [
        "It does not depend on Task 1.",
        "Trim it before saving.",
        "- Dependencies: serde",
        "- acceptance: it works after Task 1",
        "```\nafter Task 1\n```",
    ] {
        assert_eq!(warned_lines(&format!("{together}{text}")), [0; 0], "{text}");
    }
}
