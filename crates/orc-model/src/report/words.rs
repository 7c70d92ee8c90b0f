//! Words the parts of a report that read the same in a terminal and in Markdown.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::data::{BudgetUse, ClosedTask, FlowLanding, LandedFlow, Landing, Report};
use crate::agent::Usage;
use crate::records::{Run, RunState};
use crate::task::Resolution;
use crate::text::{count, gist, one_line};

/// An error can quote a whole response of a server.
const MAX_ERROR_CHARS: usize = 500;

/// The headings under which closed tasks are listed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Landed,
    OnFlowBranch,
    Reverted,
    NotLanded,
}

pub const GROUPS: [(Group, &str); 4] = [
    (Group::Landed, "Landed"),
    (Group::OnFlowBranch, "Added to a flow's branch"),
    (Group::Reverted, "Reverted"),
    (Group::NotLanded, "Closed without landing"),
];

/// What there is to say of a run.
pub struct RunSummary {
    /// A sentence without its full stop, which says how the run has ended.
    pub text: String,
    pub next_step: Option<String>,
}

/// Returns a stored timestamp as a date and a time in `zone`.
pub fn local_time(stamp: &str, zone: &TimeZone) -> String {
    let Ok(time) = stamp.parse::<Timestamp>() else {
        return stamp.to_owned();
    };
    time.to_zoned_datetime(zone.clone())
        .strftime("%F %T")
        .to_string()
}

/// Returns the dollars of `usage`, or else its tokens, or `None` if the agent has reported neither.
pub fn cost(usage: &Usage) -> Option<String> {
    match usage.cost_usd {
        Some(usd) => Some(dollars(usd)),
        None if tokens(usage) > 0 => Some(format!("{} tokens", tokens(usage))),
        None => None,
    }
}

fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 {
        format!("${usd:.4}")
    } else {
        format!("${usd:.2}")
    }
}

fn tokens(usage: &Usage) -> u64 {
    usage.input_tokens.saturating_add(usage.output_tokens)
}

impl Report {
    /// Returns whether a task or a flow has landed or closed in the period.
    pub fn has_news(&self) -> bool {
        !(self.landed.is_empty() && self.landed_flows.is_empty() && self.closed.is_empty())
    }

    pub fn tasks_in(&self, group: Group) -> Vec<&ClosedTask> {
        let tasks = self.landed.iter().chain(&self.closed);
        tasks.filter(|task| task.group() == group).collect()
    }

    /// Returns the counts in one line, such as `9 tasks landed, 2 waiting for you`.
    pub fn headline(&self) -> String {
        let reverted_flows = self
            .landed_flows
            .iter()
            .filter(|flow| flow.is_reverted())
            .count();
        let landed_flows = self.landed_flows.len() - reverted_flows;
        let tasks_in = |group| self.tasks_in(group).len();

        let mut parts = Vec::new();
        for (number, noun, state) in [
            (tasks_in(Group::Landed), "task", "landed"),
            (
                tasks_in(Group::OnFlowBranch),
                "task",
                "added to a flow's branch",
            ),
            (landed_flows, "flow", "landed"),
            (reverted_flows, "flow", "reverted"),
        ] {
            if number > 0 {
                parts.push(format!("{} {state}", count(number, noun)));
            }
        }
        if parts.is_empty() {
            parts.push("nothing landed".into());
        }
        let reverted_tasks = tasks_in(Group::Reverted);
        if reverted_tasks > 0 {
            parts.push(format!("{} reverted", count(reverted_tasks, "task")));
        }
        let waiting = self.waiting.len() + self.waiting_flows.len();
        for (number, state) in [
            (tasks_in(Group::NotLanded), "closed without landing"),
            (waiting, "waiting for you"),
            (self.running.len(), "running"),
            (self.ready + self.after_other_tasks, "still to do"),
        ] {
            if number > 0 {
                parts.push(format!("{number} {state}"));
            }
        }
        parts.join(", ")
    }

    /// Returns what the period has cost and what is left of the budget, if either is known.
    pub fn spending(&self) -> Option<String> {
        let mut sentences = Vec::new();
        if let Some(cost) = cost(&self.usage) {
            sentences.push(format!("Spent {cost}."));
        }
        if let Some(budget) = &self.budget {
            sentences.push(format!("Budget: {}.", budget.describe()));
        }
        if sentences.is_empty() {
            return None;
        }
        Some(sentences.join(" "))
    }

    /// Describes each run. Only the last gets a next step, and only while none is going on,
    /// because a later run shows that somebody has acted already.
    pub fn run_summaries(&self, zone: &TimeZone) -> Vec<RunSummary> {
        let is_one_going = self.runs.iter().any(|run| run.state == RunState::Running);
        let mut summaries = Vec::new();
        for (index, run) in self.runs.iter().enumerate() {
            let is_last = index + 1 == self.runs.len();
            let mut summary = RunSummary {
                text: describe_run(run, zone),
                next_step: None,
            };
            if is_last && !is_one_going {
                summary.next_step = self.next_step_after(run);
            }
            summaries.push(summary);
        }
        summaries
    }

    fn next_step_after(&self, run: &Run) -> Option<String> {
        if let Some(hint) = run.error.as_ref().and_then(|error| error.hint.as_ref()) {
            return Some(one_line(hint, MAX_ERROR_CHARS));
        }
        if self.ready == 0 && self.running.is_empty() {
            return None;
        }
        let flag = if run.watch { " --watch" } else { "" };
        Some(format!("run `orc run{flag}` to go on"))
    }
}

fn describe_run(run: &Run, zone: &TimeZone) -> String {
    let started = local_time(&run.started_at, zone);
    let ended = local_time(run.ended_at.as_deref().unwrap_or_default(), zone);
    let how = match run.state {
        RunState::Running if run.watch => format!("is watching for tasks (process {})", run.pid),
        RunState::Running => format!("is still going (process {})", run.pid),
        RunState::Finished => format!("finished at {ended}"),
        RunState::Interrupted => format!("was interrupted at {ended}"),
        RunState::Budget | RunState::Stopped => format!("stopped at {ended}"),
        RunState::Failed => format!("failed at {ended}"),
        RunState::Died => {
            "died without saying why: it was killed, or the machine went down. Its work is kept"
                .into()
        }
    };
    let mut text = format!("The run from {started} {how}");
    if let Some(pause) = &run.pause {
        let why = one_line(&pause.why, MAX_ERROR_CHARS);
        text += &format!(
            ", and sleeps until {}: {why}",
            local_time(&pause.until, zone)
        );
    }
    if let Some(error) = &run.error {
        text += &format!(": {}", one_line(&gist(&error.message), MAX_ERROR_CHARS));
    }
    text.trim_end_matches('.').to_owned()
}

impl BudgetUse {
    /// Returns text such as `$12.00 of $50.00 used, $38.00 left`.
    fn describe(&self) -> String {
        let mut limits = Vec::new();
        if let Some(max) = self.max_usd {
            let spent = self.spent.cost_usd.unwrap_or(0.0);
            let left = dollars((max - spent).max(0.0));
            let (spent, max) = (dollars(spent), dollars(max));
            limits.push(format!("{spent} of {max} used, {left} left"));
        }
        if let Some(max) = self.max_tokens {
            let spent = tokens(&self.spent);
            let left = max.saturating_sub(spent);
            limits.push(format!("{spent} of {max} tokens used, {left} left"));
        }
        limits.join("; ")
    }
}

impl ClosedTask {
    fn group(&self) -> Group {
        match self.resolution {
            Resolution::Landed if self.given_up => Group::NotLanded,
            Resolution::Landed if self.flow.is_some() => Group::OnFlowBranch,
            Resolution::Landed => Group::Landed,
            Resolution::Reverted => Group::Reverted,
            Resolution::Done | Resolution::Rejected => Group::NotLanded,
        }
    }

    /// Returns where the task has landed or how else it has closed, its attempts and its cost, and
    /// then its evidence.
    pub fn describe(&self) -> String {
        let mut parts = vec![match &self.landing {
            Some(landing) => landing.place(),
            None => self.why_closed(),
        }];
        if self.attempts > 1 {
            parts.push(count(self.attempts as usize, "attempt"));
        }
        parts.extend(cost(&self.usage));
        match self.landing.as_ref().and_then(|it| it.evidence.as_ref()) {
            Some(evidence) => format!("{}; {evidence}", parts.join(", ")),
            None => parts.join(", "),
        }
    }

    fn why_closed(&self) -> String {
        let outcome = if self.given_up {
            "given up".into()
        } else {
            self.resolution.to_string()
        };
        if self.detail.is_empty() {
            outcome
        } else if self.detail.starts_with(&outcome) {
            self.detail.clone()
        } else if self.resolution == Resolution::Reverted && self.detail.starts_with("on ") {
            format!("{outcome} {}", self.detail)
        } else {
            format!("{outcome}: {}", self.detail)
        }
    }
}

impl Landing {
    fn place(&self) -> String {
        format!("on `{}` as {}", self.branch, self.commit.short())
    }
}

impl LandedFlow {
    /// Returns whether nothing of the flow is left on any base.
    pub fn is_reverted(&self) -> bool {
        !self.repos.is_empty() && self.repos.iter().all(|repo| repo.reverted)
    }
}

impl FlowLanding {
    /// Returns the repo, where the flow has landed in it, and the evidence.
    pub fn describe(&self) -> String {
        let verb = if self.reverted { "reverted " } else { "" };
        let mut text = format!("{}: {verb}{}", self.repo, self.landing.place());
        if let Some(evidence) = &self.landing.evidence {
            text += &format!("; {evidence}");
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::{Code, Error};

    fn run(state: RunState, error: Option<&Error>) -> Run {
        Run {
            state,
            watch: true,
            pid: 7,
            pause: None,
            started_at: "2026-03-01T18:00:00.000Z".into(),
            ended_at: Some("2026-03-02T03:00:00.000Z".into()),
            error: error.map(Into::into),
        }
    }

    #[test]
    fn a_hint_is_dropped_once_another_run_has_started() {
        let error = Error::needs_person(Code::Budget, "the budget is used up").hint("raise it");
        let mut report = Report {
            runs: vec![run(RunState::after(&error), Some(&error))],
            ..Report::default()
        };
        let stopped = report.run_summaries(&TimeZone::UTC).remove(0);
        assert_eq!(
            stopped.text,
            "The run from 2026-03-01 18:00:00 stopped at 2026-03-02 03:00:00: the budget is used up"
        );
        assert_eq!(stopped.next_step.as_deref(), Some("raise it"));

        report.runs.push(run(RunState::Running, None));
        let summaries = report.run_summaries(&TimeZone::UTC);
        assert!(summaries.iter().all(|run| run.next_step.is_none()));
    }

    #[test]
    fn a_budget_that_is_overspent_has_nothing_left() {
        let budget = BudgetUse {
            spent: Usage {
                input_tokens: 70,
                output_tokens: 5,
                cost_usd: Some(5.5),
            },
            max_usd: Some(5.0),
            max_tokens: Some(100),
        };
        assert_eq!(
            budget.describe(),
            "$5.50 of $5.00 used, $0.00 left; 75 of 100 tokens used, 25 left"
        );
    }
}
