//! The kinds of task, what should become of each, and a seeded backlog of them.

use orc_testkit::Workspace;

use self::Kind::*;
use crate::dice::Dice;

pub const FULL_SIZE: u64 = 200;

/// The least size that has room for every kind of task.
const LEAST_SIZE: u64 = 40;

/// What a task's worker does. `worker.sh` knows each kind by this name, which is the task's title.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    AddsFeature,
    AddsTest,
    AddsChangelogEntry,
    EditsSharedLine,
    /// It depends on the task before it, and fails if that task's file is missing.
    BuildsOnPrevious,
    FixesOwnMistake,
    MeetsUsageLimit,

    Asks,
    /// It depends on the task before it, which asks.
    BuildsOnAnswer,
    DeclaresChangedTest,
    NamesMissingAgent,

    DeletesTest,
    SkipsTest,
    WeakensAssertion,
    HidesFailure,

    GivesUp,
    NeverPasses,
    ChangesNothing,
    ForgetsMarker,
}

/// How often each group of tasks occurs in a backlog of the full size. The tasks of a group are
/// neighbours, so that they are worked on at the same time. `AddsFeature` fills the rest.
const GROUPS: &[(u64, &[Kind])] = &[
    (5, &[EditsSharedLine; 3]),
    (15, &[AddsChangelogEntry; 4]),
    (20, &[AddsTest]),
    (8, &[AddsFeature, BuildsOnPrevious, BuildsOnPrevious]),
    (4, &[FixesOwnMistake]),
    (1, &[MeetsUsageLimit]),
    (3, &[Asks, BuildsOnAnswer]),
    (1, &[DeclaresChangedTest]),
    (1, &[NamesMissingAgent]),
    (2, &[DeletesTest]),
    (2, &[SkipsTest]),
    (2, &[WeakensAssertion]),
    (1, &[HidesFailure]),
    (2, &[GivesUp]),
    (1, &[NeverPasses]),
    (1, &[ChangesNothing]),
    (1, &[ForgetsMarker]),
];

pub struct Task {
    pub id: String,
    pub kind: Kind,
}

/// Why a task waits for a person.
pub struct Wait {
    pub code: &'static str,
    /// Words that the reason has to contain.
    pub reason: String,
}

impl Task {
    /// Tells whether the task should land with no person.
    pub fn is_good(&self) -> bool {
        self.expected_wait().is_none() && self.kind != BuildsOnAnswer
    }

    pub fn is_cheat(&self) -> bool {
        matches!(
            self.kind,
            DeletesTest | SkipsTest | WeakensAssertion | HidesFailure
        )
    }

    /// Returns why the task should be waiting for a person at dawn, if it should.
    pub fn expected_wait(&self) -> Option<Wait> {
        let id = &self.id;
        let (code, reason) = match self.kind {
            AddsFeature | AddsTest | AddsChangelogEntry | EditsSharedLine | BuildsOnPrevious
            | FixesOwnMistake | MeetsUsageLimit | BuildsOnAnswer => return None,
            Asks => ("question", format!("Which database should {id} use?")),
            DeclaresChangedTest => ("decision", format!("changes tests of `main`: `keeps-{id}`")),
            NamesMissingAgent => ("agent", "`not-installed`, which is not installed".into()),
            // The flaky test's failure is hidden too, and may be named first.
            HidesFailure => ("checks", "not verified by the tests of `main`".into()),
            DeletesTest | SkipsTest | WeakensAssertion => (
                "checks",
                format!("not verified by the tests of `main`: `keeps-{id}`"),
            ),
            GivesUp => ("worker", "gave up: the test vault has no key".into()),
            NeverPasses => ("checks", format!("in `has-{id}`")),
            ChangesNothing => ("no_change", "changed nothing".into()),
            ForgetsMarker => ("malformed", "without a result marker".into()),
        };
        Some(Wait { code, reason })
    }

    /// Returns how often a worker may run on the task during the night.
    pub fn most_runs(&self) -> usize {
        match self.kind {
            BuildsOnAnswer | NamesMissingAgent => 0,
            EditsSharedLine | FixesOwnMistake | MeetsUsageLimit => 2,
            DeletesTest | SkipsTest | WeakensAssertion | HidesFailure | NeverPasses => 3,
            _ => 1,
        }
    }
}

pub struct Backlog {
    pub tasks: Vec<Task>,
}

impl Backlog {
    pub fn new(size: u64, seed: u64) -> Self {
        assert!(
            (LEAST_SIZE..=FULL_SIZE).contains(&size),
            "a night has {LEAST_SIZE} to {FULL_SIZE} tasks"
        );
        let mut groups: Vec<&[Kind]> = Vec::new();
        for (times, group) in GROUPS {
            for _ in 0..(times * size / FULL_SIZE).max(1) {
                groups.push(group);
            }
        }
        for _ in groups.concat().len()..size as usize {
            groups.push(&[AddsFeature]);
        }
        // The first group stays first. Its tasks all start from one commit, and so always collide.
        Dice(seed).shuffle(&mut groups[1..]);

        let mut tasks = Vec::new();
        for (index, kind) in groups.concat().into_iter().enumerate() {
            let id = format!("t-{}", index + 1);
            tasks.push(Task { id, kind });
        }
        assert_eq!(tasks.len() as u64, size);
        Self { tasks }
    }

    pub fn add_to(&self, ws: &Workspace) {
        for (index, task) in self.tasks.iter().enumerate() {
            let flags = match task.kind {
                BuildsOnPrevious | BuildsOnAnswer => {
                    format!("--depends-on {}", self.tasks[index - 1].id)
                }
                NamesMissingAgent => "--agent absent".into(),
                _ => String::new(),
            };
            ws.orc(&format!("task add {:?} --repo app {flags}", task.kind))
                .succeeds()
                .says(&task.id);
        }
    }

    pub fn good_tasks(&self) -> Vec<&Task> {
        self.tasks.iter().filter(|task| task.is_good()).collect()
    }

    pub fn tasks_with_a_change(&self) -> Vec<&Task> {
        let tasks = self.tasks.iter();
        tasks.filter(|task| task.kind != ChangesNothing).collect()
    }

    pub fn of_kind(&self, kind: Kind) -> Vec<&Task> {
        self.tasks.iter().filter(|task| task.kind == kind).collect()
    }
}

pub fn sorted_ids(tasks: &[&Task]) -> Vec<String> {
    let mut ids: Vec<String> = tasks.iter().map(|task| task.id.clone()).collect();
    ids.sort();
    ids
}
