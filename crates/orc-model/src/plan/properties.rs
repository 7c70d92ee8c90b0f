//! What holds for any plan, in any style.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use super::tests::read;
use super::*;
use crate::graph::find_cycle;
use crate::names::RepoName;

/// Slices whose dependencies are acyclic, yet point both up and down the page.
fn slices() -> impl Strategy<Value = Vec<Slice>> {
    let slice = |number: u32| {
        let prose = || "[A-Z][a-z]{4,6} (x|#12|C#|`a:b`|é)";
        let earlier: Vec<u32> = (1..number).collect();
        let lists = (
            vec(prose(), 0..3),
            vec("(src|lib)/[ab*]\\.rs", 0..3),
            subsequence(earlier, 0..number.min(3) as usize),
        );
        let extras = (
            any::<Option<u32>>(),
            any::<bool>(),
            prop::option::of("claude|codex"),
        );
        (prose(), prose(), select(vec!["api", "ui"]), lists, extras).prop_map(
            move |(
                title,
                description,
                repo,
                (acceptance, touchpoints, depends_on),
                (est_loc, ships_as_stack, agent),
            )| Slice {
                number,
                label: None,
                line: 0,
                title,
                repo: RepoName::new(repo),
                description,
                acceptance,
                parallel_group: (touchpoints.is_empty() && ships_as_stack).then(|| "g".into()),
                touchpoints,
                depends_on,
                est_loc,
                ships_as_stack,
                changes_tests: est_loc.is_some(),
                agent,
            },
        )
    };
    (1..8u32)
        .prop_flat_map(move |count| (1..=count).map(slice).collect::<Vec<_>>())
        .prop_shuffle()
}

/// Writes the slices out, with `dice` choosing among the styles.
fn render(slices: &[Slice], dice: &[usize]) -> String {
    let mut dice = dice.iter().cycle();
    let mut pick = |styles: &[&'static str]| styles[dice.next().unwrap() % styles.len()];
    let mut text = pick(&["", "\u{feff}", "---\ntitle: x\n---\n"]).to_owned();
    for slice in slices {
        let name = format!(
            "{} {}{}{}",
            pick(&["Slice", "TASK"]),
            slice.number,
            pick(&[" — ", "–", " - ", ":\t", ". "]),
            slice.title
        );
        text += &pick(&[
            "# @\n",
            "### @ ###\n\n",
            "###### **@**\n",
            "@\n===\n",
            "@\n---\n\n",
        ])
        .replace('@', &name);
        let bullet = pick(&["- ", "* ", "+\t", "- [ ] ", "\t- ", "1. "]);
        let fields = [
            ("repo", vec![slice.repo.to_string()]),
            (
                pick(&["touchpoints", "files owned"]),
                slice.touchpoints.clone(),
            ),
            ("acceptance", slice.acceptance.clone()),
            (
                pick(&["depends_on", "Depends On"]),
                slice
                    .depends_on
                    .iter()
                    .map(|n| format!("{}{n}", pick(&["", "#", "Slice "])))
                    .collect(),
            ),
            (
                "est_loc",
                slice.est_loc.iter().map(u32::to_string).collect(),
            ),
            (
                "PARALLEL_GROUP",
                slice.parallel_group.iter().cloned().collect(),
            ),
            ("changes-tests", vec![slice.changes_tests.to_string()]),
            ("ships-as-stack", vec![slice.ships_as_stack.to_string()]),
            ("agent", slice.agent.iter().cloned().collect()),
        ];
        for (key, mut values) in fields {
            let is_prose = key == "acceptance";
            if !is_prose {
                let style = pick(&["@", "`@`", "**@**"]);
                values = values
                    .iter()
                    .map(|value| {
                        if value.contains('*') {
                            value.clone()
                        } else {
                            style.replace('@', value)
                        }
                    })
                    .collect();
            }
            let comment = if is_prose {
                ""
            } else {
                pick(&["", "  # why, and how"])
            };
            let value = match (values.len(), pick(&["inline", "brackets", "bullets"])) {
                (0, _) => "none".to_owned(),
                (_, "bullets") => values
                    .iter()
                    .map(|value| format!("\n\t{bullet}{value}"))
                    .collect(),
                (2.., style) if is_prose || style == "brackets" => {
                    format!("[{}]", values.join(", "))
                }
                _ => values.join(", "),
            };
            text += &format!(
                "{bullet}{} {value}{comment}\n",
                pick(&["@:", "**@:**", "**@**:", "`@`:"]).replace('@', key)
            );
        }
        text += &format!("\n{}\n\n{}", slice.description, pick(&["", "---\n\n"]));
    }
    text.replace('\n', pick(&["\n", "\r\n", "\r", " \t\n"]))
}

fn soup() -> impl Strategy<Value = String> {
    let pieces = "\n|\n|\n- |\n  - |\t|### |Slice |1|2| — |:|repo: |api|depends_on: |touchpoints: |acceptance:|Merge order|\
                  ```|---|===|> |<!--|**|`|[|]|{|,|#|/|é|\r|\n# Slice 3: x\n";
    vec(prop_oneof![9 => select(pieces.split('|').collect::<Vec<_>>()).prop_map(String::from), 1 => "\\PC{0,3}"], 0..60)
        .prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn style_makes_no_difference(slices in slices(), dice in vec(0..60usize, 41)) {
        let text = render(&slices, &dice);
        let parsed = read(&text).map(|plan| plan.slices.into_iter().map(|slice| Slice { line: 0, ..slice }).collect());
        prop_assert_eq!(parsed, Ok(slices), "{}", text);
    }

    #[test]
    fn the_order_is_acyclic_and_keeps_exclusive_slices_apart(slices in slices()) {
        let waits = order::prerequisites(&slices);
        prop_assert_eq!(find_cycle(waits.keys().copied(), |number| waits[number].clone()), None);
        for a in &slices {
            prop_assert!(a.depends_on.iter().all(|number| waits[&a.number].contains(number)));
            for b in slices.iter().filter(|b| b.repo == a.repo && b.touchpoints.is_empty() && !a.shares_group(b)) {
                // One waits for the other exactly when an extra edge between them, one way or the
                // other, closes a cycle.
                let closes = |from, to| {
                    find_cycle([from], |&n| waits[&n].iter().copied().chain((n == from).then_some(to)).collect()).is_some()
                };
                prop_assert!(closes(a.number, b.number) || closes(b.number, a.number));
            }
        }
    }

    #[test]
    fn no_text_panics(text in soup()) {
        if let Ok(plan) = parse(&text, &[RepoName::new("api")]) {
            prop_assert_eq!(plan.prerequisites().len(), plan.slices.len());
        }
    }
}
