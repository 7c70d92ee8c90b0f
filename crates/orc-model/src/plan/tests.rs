//! Plans as people write them, right and wrong.

use super::*;
use crate::names::RepoName;

const SSO: &str = "# Single sign-on

Intro.

Merge order: api → ui

## Cross-repo contract
POST /token answers 201.

### Slice 1 — Token endpoint
- repo: api
- touchpoints: src/token.rs, tests/token.rs
- acceptance:
  - closes issue #12, in C# too
  - a wrong password
    gives 401

### Slice 2 — Login form
- repo: ui
- depends_on: [1]
- note: stays
  - repo: nested

```md
### Slice 9 — Not one
- repo: api
```

## Risks
None.
";

pub(super) fn read(text: &str) -> Result<Plan, Vec<Problem>> {
    parse(text, &[RepoName::new("api"), RepoName::new("ui")])
}

/// A plan in `api`, unless a slice says otherwise, with one slice for each `|`-separated list of
/// fields.
fn plan_of(slices: &[&str]) -> String {
    let slice = |(fields, number): (&&str, u32)| {
        let repo = if fields.contains("repo:") {
            ""
        } else {
            "- repo: api\n"
        };
        let fields: String = fields
            .split_terminator('|')
            .map(|field| format!("- {field}\n"))
            .collect();
        format!("### Slice {number} — S{number}\n{repo}{fields}")
    };
    slices.iter().zip(1..).map(slice).collect()
}

fn slice(fields: &str) -> Slice {
    read(&plan_of(&["", "", fields])).unwrap().slices.remove(2)
}

fn waits(slices: &[&str]) -> Vec<Vec<u32>> {
    read(&plan_of(slices))
        .unwrap()
        .prerequisites()
        .into_values()
        .collect()
}

#[track_caller]
fn refuses(text: &str, expected: &[(usize, &str)]) {
    let problems = read(text).unwrap_err();
    let matches = |(problem, (line, part)): (&Problem, &(usize, &str))| {
        problem.line == *line && problem.message.contains(part)
    };
    assert!(
        problems.len() == expected.len() && problems.iter().zip(expected).all(matches),
        "{problems:#?}"
    );
}

#[test]
fn every_part_of_a_plan_finds_its_place() {
    let plan = read(SSO).unwrap();
    assert_eq!(plan.title.as_deref(), Some("Single sign-on"));
    assert_eq!(
        plan.context,
        "Intro.\n\nMerge order: api → ui\n\n## Risks\nNone."
    );
    assert_eq!(plan.contract.as_deref(), Some("POST /token answers 201."));
    assert_eq!(plan.merge_order, Some(plan.repos()));
    let [token, form] = plan.slices.as_slice() else {
        panic!("{plan:#?}")
    };
    assert_eq!(
        (token.line, token.title.as_str(), token.description.as_str()),
        (10, "Token endpoint", "")
    );
    assert_eq!(token.touchpoints, ["src/token.rs", "tests/token.rs"]);
    assert_eq!(
        token.acceptance,
        ["closes issue #12, in C# too", "a wrong password gives 401"]
    );
    assert_eq!(
        form.description,
        "- note: stays\n  - repo: nested\n\n```md\n### Slice 9 — Not one\n- repo: api\n```"
    );
}

#[test]
fn the_editor_makes_no_difference() {
    for text in [
        format!("\u{feff}{SSO}"),
        SSO.replace('\n', "  \r\n"),
        SSO.replace('\n', "\r"),
        SSO.replace(' ', "\u{a0}"),
    ] {
        assert_eq!(read(&text), read(SSO));
    }
}

#[test]
fn what_cannot_be_seen_hides_no_slice() {
    for unseen in ["\x1b[1;32m", "\u{200b}", "\u{feff}"] {
        assert_eq!(
            read(&SSO.replace("\n#", &format!("\n{unseen}#"))),
            read(SSO),
            "{unseen:?}"
        );
    }
}

#[test]
fn a_lone_repo_goes_without_saying() {
    let plan = parse(
        "# Task: SSO\n## Task list\n### Task 1: .env in C#",
        &[RepoName::new("app")],
    )
    .unwrap();
    assert_eq!(plan.title.as_deref(), Some("Task: SSO"));
    assert_eq!(
        (plan.slices[0].repo.as_str(), plan.slices[0].title.as_str()),
        ("app", ".env in C#")
    );
}

#[test]
fn values_are_read_in_their_usual_forms() {
    for value in [
        "1, 2",
        "[2, 1]",
        "#1 #2 # why",
        "Slice 1 (a, b) and Task 2",
        "`[1, 2]`",
        "\n  - Slice 1 — S1\n  - **2**",
    ] {
        assert_eq!(
            slice(&format!("depends on: {value}")).depends_on,
            [1, 2],
            "{value}"
        );
    }
    for value in [
        "[a.rs, b/{c,d}]",
        "`a.rs` (new), `b/{c,d}`",
        "a.rs,\n  b/{c,d}",
        "\n  - Create: a.rs\n  - Edit: `b/{c,d}`",
    ] {
        assert_eq!(
            slice(&format!("Files owned: {value}")).touchpoints,
            ["a.rs", "b/{c,d}"],
            "{value}"
        );
    }
    assert_eq!(
        slice("touchpoints: **/tests/**").touchpoints,
        ["**/tests/**"]
    );
    assert_eq!(
        slice(r#"acceptance: [a, "b, c"] # two"#).acceptance,
        ["a", "b, c"]
    );
    assert_eq!(slice("est_loc: ~1,200 lines").est_loc, Some(1200));
    assert_eq!(
        slice("depends_on: none|parallel_group: None|agent:|touchpoints: []").depends_on,
        [0; 0]
    );
    assert_eq!(
        slice("repro: run it|Dependencies: serde").description,
        "- repro: run it\n- Dependencies: serde"
    );

    let bare =
        read("## Slice 1. X\n**Repo:** ui\n\n**Acceptance:**\n\n- [ ] a\n- [x] b\n\nText").unwrap();
    assert_eq!(bare.slices[0].acceptance, ["a", "b"]);
    assert_eq!(bare.slices[0].description, "Text");
}

#[test]
fn the_merge_order_is_read_in_its_usual_forms() {
    for order in [
        "## Merge order: ui -> api",
        "- **Merge order:** `ui` → `API`. # why",
        "Merge order: [ui, api]",
        "Merge order: ui (first, always), then api",
        "## Merge order\n\n1. ui — first, always\n2. api",
        "## Merge order\nui => api",
    ] {
        let plan = read(&format!("{}\n{order}", plan_of(&[""]))).unwrap();
        assert_eq!(
            plan.merge_order,
            Some(vec![RepoName::new("ui"), RepoName::new("api")]),
            "{order}"
        );
        assert_eq!(plan.slices[0].description, "");
    }
}

#[test]
fn every_problem_is_reported_with_its_line() {
    let text = "Merge order: api → web → api
### Slice 1 — A
- repo: aip
- depends_on: 2, 7
- est_loc: many
- acceptence: works
### Slice 2 — B
- depends_on: 1
- depends_on: 1
- ships_as_stack: maybe
### Slice 2
- repo: ui
- depends_on: 1 - 3
### Slice — C
### Step 4: D
- repo: ui

###Slice 5 — E";
    refuses(
        text,
        &[
            (1, "no repo `web`"),
            (1, "`api` is in the merge order twice"),
            (3, "did you mean `api`?"),
            (4, "slice 7, which is not in the plan"),
            (4, "slice 1 (A) → slice 2 (B) → slice 1 (A)"),
            (5, "a number of lines"),
            (6, "did you mean `acceptance`?"),
            (7, "names no repo"),
            (9, "already given on line 8"),
            (10, "`true` or `false`"),
            (11, "no title"),
            (11, "already on line 7"),
            (13, "slice numbers"),
            (14, "looks like a slice"),
            (15, "looks like a slice"),
            (18, "not a Markdown heading"),
        ],
    );
    refuses("# Notes", &[(1, "no slices")]);
    refuses(
        &plan_of(&["depends_on: 1", "depends_on: 2"]),
        &[(3, "cycle"), (6, "cycle")],
    );
    let group = [
        "parallel_group: a|touchpoints: src",
        "parallel_group: A|touchpoints: src/x.rs",
    ];
    refuses(
        &plan_of(&group),
        &[(8, "`src/x.rs` overlaps `src` of slice 1")],
    );
}

#[test]
fn an_unclosed_fence_may_not_hide_slices() {
    for later in ["", "```sh\nls\n```", "```\nls\n```"] {
        refuses(
            &format!("{}```\n### Slice 2 — B\n{later}", plan_of(&[""])),
            &[(3, "never closed")],
        );
    }
    assert!(read(&format!("{}```\nls", plan_of(&[""]))).is_ok());
}

#[test]
fn limits_are_refused_at_once() {
    refuses(&"x".repeat(MAX_BYTES + 1), &[(1, "4 MiB")]);
    refuses(
        &"# Slice 1: x\n".repeat(MAX_SLICES + 1),
        &[(MAX_SLICES + 1, "5000 slices")],
    );
}

#[test]
fn a_repo_runs_in_order_unless_slices_are_independent() {
    let group = "parallel_group: g";
    assert_eq!(
        waits(&["", "repo: ui", "", "depends_on: 1"]),
        [vec![], vec![], vec![1], vec![1, 3]]
    );
    assert_eq!(
        waits(&["", group, group, ""]),
        [vec![], vec![1], vec![1], vec![2, 3]]
    );
    assert_eq!(waits(&[""; 1000]).concat().len(), 999);
}

#[test]
fn a_stated_dependency_wins_over_the_written_order_and_disturbs_no_more() {
    assert_eq!(
        waits(&["depends_on: 2", "", ""]),
        [vec![2], vec![], vec![1]]
    );
    assert_eq!(
        waits(&["depends_on: 4", "", "repo: ui", "repo: ui"]),
        [vec![4], vec![1], vec![], vec![3]]
    );
}

#[test]
fn touchpoints_are_disjoint_only_beyond_doubt() {
    for (a, b, overlap) in [
        ("src/a.rs", "./src/a.rs", true),
        ("src/", "src/a.rs", true),
        (".", "a", true),
        ("src/*.rs", "src/a.rs", true),
        ("src/a*", "src/*.rs", true),
        ("**/*.rs", "docs", true),
        ("*.rs", "src/a.rs", true),
        ("{a/b,c}/d", "c/d", true),
        ("app/[id]/x", "app/[id]/x", true),
        ("src/a", "src/ab", false),
        ("src/*.rs", "src/a.ts", false),
        ("src/{a,b}.rs", "src/c.rs", false),
        ("src/**", "tests/**", false),
        ("**/*.md", "src/a.rs", false),
    ] {
        let waits = waits(&[&format!("touchpoints: {a}"), &format!("touchpoints: {b}")]);
        assert_eq!(waits[1] == [1], overlap, "{a} and {b}");
    }
}
