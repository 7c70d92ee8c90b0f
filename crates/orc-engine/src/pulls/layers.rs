//! Describes the pull requests for a flow's commits in one repo: their branches, titles and sizes.

use orc_git::withdrawn::Commit;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::readiness::PullState;
use orc_model::records::{Flow, Part, Scope, Task};
use orc_store::LinkedPull;

use super::assign::LayerAssigner;
use super::branch_state::BranchState;
use super::placement::Placement;
use super::proposal::{Layer, StackPlace};
use super::published::Published;
use super::records::is_stack;
use super::single_head::{SingleHead, single_head};
use super::stack_heads::build_stack;
use crate::workspace::Workspace;

/// How many words of its title the name of a layer's branch has, and how long each may be.
const WORDS_IN_BRANCH: usize = 4;
const MAX_WORD_LENGTH: usize = 12;

/// How a part is to be divided into pull requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// One pull request, unless the part is a stack already.
    Unchanged,
    /// A stack, if the part has more than one slice.
    Stack,
}

/// Divides the commits of one part into layers.
pub struct LayerBuilder<'a> {
    pub ws: &'a Workspace,
    pub flow: &'a Flow,
    pub part: &'a Part,
    /// The commits to propose, oldest first and without merges. There is at least one.
    pub commits: &'a [Commit],
    pub state: &'a BranchState<'a>,
}

impl LayerBuilder<'_> {
    /// Returns the layers, bottom first. There are none if the commits change nothing.
    pub fn build(&self, shape: Shape) -> Result<Vec<Layer>> {
        let scope = Scope {
            flow: Some(self.flow.id.clone()),
            ..Scope::default()
        };
        let tasks = self.ws.store.read(|db| db.all_tasks(&scope))?;
        let is_stack = is_stack(self.state.pulls);
        if is_stack || shape == Shape::Stack {
            let placement = LayerAssigner::new(self.state, self.commits)?.by_slice(&tasks)?;
            if is_stack || placement.keys.len() > 1 {
                return self.stack_layers(&placement);
            }
        }
        match self.single_layer(&tasks)? {
            Some(layer) => Ok(vec![layer]),
            None => Ok(Vec::new()),
        }
    }

    /// Returns the one layer of a part that is not a stack, unless it would open with no changes.
    fn single_layer(&self, tasks: &[Task]) -> Result<Option<Layer>> {
        let BranchState { repo, source, .. } = *self.state;
        let fork_point = self.state.fork_point()?;
        let published = self.state.single_pull();
        let open_pull = record_if_open(published);
        if open_pull.is_none() && repo.git.changes(&fork_point, source)?.is_empty() {
            return Ok(None);
        }
        let head = match published {
            Some(layer) => single_head(self.state, self.part, layer, self.commits)?,
            None => SingleHead::Source,
        };
        let title = match &self.flow.title {
            Some(title) => title.clone(),
            None if self.commits.len() == 1 || tasks.len() == 1 => self.commits[0].subject.clone(),
            None => self.flow.branch.to_string(),
        };
        Ok(Some(Layer {
            in_stack: None,
            title,
            branch: self.part.branch.clone(),
            base: self.part.base.clone(),
            is_ahead: matches!(head, SingleHead::RemoteIsAhead),
            head: match head {
                SingleHead::Grown(head) => head,
                SingleHead::Source | SingleHead::RemoteIsAhead => source.clone(),
            },
            commits: self.commits.to_vec(),
            size: self.size(&fork_point, source)?,
            open_pull,
            published: published.cloned(),
            folded: Vec::new(),
        }))
    }

    /// Returns the layers of a stack, without those that would add nothing to the one below.
    fn stack_layers(&self, placement: &Placement) -> Result<Vec<Layer>> {
        let Some(stack) = build_stack(self.state, placement)? else {
            return Err(cannot_stack(self.part));
        };
        let mut layers = Vec::new();
        let mut parent = &stack.start;
        for (index, head) in stack.heads.iter().enumerate() {
            if head == parent {
                continue;
            }
            let key = &stack.placement.keys[index];
            let placed = stack.placement.in_layer(index);
            let commits = placed.map(|placed| placed.commit.clone()).collect();
            let layer = self.stack_layer(key, commits, parent, head, &layers)?;
            layers.push(layer);
            parent = head;
        }
        Ok(layers)
    }

    /// Returns the layer `key`, which goes on top of the layers `below`. Its `commits` lead from
    /// `parent` to `head`.
    fn stack_layer(
        &self,
        key: &str,
        commits: Vec<Commit>,
        parent: &Oid,
        head: &Oid,
        below: &[Layer],
    ) -> Result<Layer> {
        let title = commits[0].subject.clone();
        let published = self.state.layer_with_key(key);
        let position = match published {
            Some(layer) => layer.pull.stack_position.unwrap_or_default(),
            None => next_position(self.state.pulls, below),
        };
        let base = below.last().map_or(&self.part.base, |layer| &layer.branch);
        let mut layer = Layer {
            in_stack: Some(StackPlace {
                key: key.to_owned(),
                position,
            }),
            branch: layer_branch(&self.part.branch, position, &title),
            title,
            base: base.clone(),
            head: head.clone(),
            commits,
            size: self.size(parent, head)?,
            open_pull: record_if_open(published),
            published: published.cloned(),
            is_ahead: false,
            folded: Vec::new(),
        };
        if let Some(published) = published {
            // A pull request keeps its branch, even if its title would now give another name.
            layer.branch = published.branch().clone();
            layer.is_ahead = self.state.is_ahead(published)?;
            for folded in self.state.layers_folded_into(published) {
                layer.folded.push(folded.pull.clone());
            }
        }
        Ok(layer)
    }

    /// Returns the number of changed lines that count against the size budget.
    fn size(&self, base: &Oid, head: &Oid) -> Result<u32> {
        let counts = self.state.repo.line_counts(base, head)?;
        let not_counted = &self.ws.config.ship.not_counted;
        Ok(orc_ecosystem::reviewable_lines(&counts, not_counted))
    }
}

/// Returns the position for a new layer, which is above all `recorded` and all `proposed` ones.
fn next_position(recorded: &[LinkedPull], proposed: &[Layer]) -> u32 {
    let recorded = recorded.iter().filter_map(|pull| pull.stack_position);
    let proposed = proposed.iter().filter_map(|layer| layer.in_stack.as_ref());
    let highest = recorded.chain(proposed.map(|place| place.position)).max();
    highest.unwrap_or(0) + 1
}

/// Returns the record of the pull request, if there is one and it is open.
fn record_if_open(published: Option<&Published>) -> Option<LinkedPull> {
    match published {
        Some(layer) if layer.pull.state == PullState::Open => Some(layer.pull.clone()),
        _ => None,
    }
}

/// Returns the error for a branch whose commits cannot be cherry-picked into layers.
fn cannot_stack(part: &Part) -> Error {
    let Part {
        repo, branch, base, ..
    } = part;
    let message = format!("the commits of `{branch}` in repo `{repo}` do not apply one by one");
    let hint = format!(
        "rebase it onto the remote's `{base}` in its worktree, making a commit of any edit that a \
         merge holds"
    );
    Error::needs_person(Code::Conflict, message).hint(hint)
}

/// Returns the name of a layer's branch, such as `feat/x-02-add-the-form`.
fn layer_branch(flow_branch: &Branch, position: u32, title: &str) -> Branch {
    let words: String = title
        .to_lowercase()
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(WORDS_IN_BRANCH)
        .map(|word| format!("-{word:.MAX_WORD_LENGTH$}"))
        .collect();
    flow_branch.with_suffix(format!("{position:02}{words}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_a_branch_after_the_first_words_of_its_title() {
        let title = "Add: the internationalization form, at last";
        let branch = layer_branch(&Branch::new("feat/x"), 2, title);
        assert_eq!(branch.as_str(), "feat/x-02-add-the-internationa-form");
    }
}
