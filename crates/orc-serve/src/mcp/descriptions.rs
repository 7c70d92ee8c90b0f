//! The text that tells a model how to use the server and each of its tools.

use orc_engine::ops::worktree::Method;
use rmcp::model::ToolAnnotations;

pub const INSTRUCTIONS: &str = "\
orc gives you an isolated worktree, runs the project's checks on what you make there, and merges only what passes.

1. `create_worktree`, once for each change.
2. Edit and test with `read_file`, `write_file` and `run_command`, never in the user's own checkout.
3. `submit_patch_set` freezes the content and runs the checks.
4. `evaluate` returns a decision. On `iterate`, fix the `blocking_issues` and go back to 3. If the decision is null, \
stop and tell the user what it waits for. You cannot approve your own work.
5. On `ship`, call `gate_merge` with the decision's id. An edit in between voids the decision. After a conflict, \
call `update_worktree` and go back to 2. If the status is `on_branch`, the base does not have the work yet: tell \
the user the `next_step`.
6. `cleanup_worktree`, which saves whatever has not been merged.

An error has a `code` and a `hint` that says what to do next. A step whose tool is not listed is left to the user; \
without `write_file`, send your change with `propose_diff`.";

pub fn description(method: Method) -> &'static str {
    match method {
        Method::CreateWorktree => {
            "Start a change: makes an isolated checkout of the up-to-date target branch. Pass the `id` that it returns \
             to the other tools as `worktree_id`. A task that is taken brings its earlier work along."
        }
        Method::GetWorktree => {
            "Show a worktree: its status (active, on_branch, merged, rejected or cleaned), its latest patch set with the diff \
             and check results, and the decision on that."
        }
        Method::ListWorktrees => {
            "List all worktrees with their ids and status, those of earlier sessions included."
        }
        Method::ReadFile => {
            "Read a UTF-8 file in a worktree; one of over 1 MiB in pages, with `cursor`. For a folder, the error lists \
             what is in it. Symlinks, `..` and `.git` are refused."
        }
        Method::ProposeDiff => {
            "Hand a diff to a person to decide on, where you may not write files. It is neither applied to the \
             worktree nor checked, and it replaces the worktree's latest patch set."
        }
        Method::WriteFile => {
            "Create or replace a text file in a worktree, with any missing folders. Symlinks, `..` and `.git` are \
             refused. Files that git ignores are neither merged nor saved."
        }
        Method::RunCommand => {
            "Run a shell command at the top of a worktree, to search, edit, build or test. It runs in a sandbox, with \
             no input, and its processes end with it. A failure is an `exit_code`, not an error. Of long output, the \
             first and last 16 KiB of each stream are kept."
        }
        Method::Commit => {
            "Commit all changes on the worktree's own branch, with the repo's hooks. Optional: it merges nothing, \
             and `submit_patch_set` takes uncommitted work too."
        }
        Method::UpdateWorktree => {
            "Move a worktree's changes onto the target branch as it is now, as after a `conflict` error. If \
             `conflicts` lists files, the worktree is left at the target and ALL your work is on the branch \
             `orc/previous`: run `git cherry-pick --no-commit orc/previous` and resolve it. Then submit again."
        }
        Method::SubmitPatchSet => {
            "Freeze everything in a worktree, committed or not, as a patch set, and run the project's checks on a \
             clean copy, which can take minutes. Returns the diff, the results and the `evidence`. If you have \
             changed tests, the old ones also run on your code, and have to pass unless you name them in \
             `changed_tests`. Next, pass its `id` to `evaluate`."
        }
        Method::Evaluate => {
            "Get the decision on a patch set. `ship`: pass its `id` to `gate_merge`. `iterate`: fix the \
             `blocking_issues` and submit again. `reject`: clean up. Null: tell the user what it waits for; once \
             they have decided, this returns their decision."
        }
        Method::Decide => {
            "As the reviewer, state the verdict on a patch set, on the user's behalf. Read its diff first with \
             `get_worktree`. After `ship`, a worktree is merged by `gate_merge`, and any other task at once."
        }
        Method::GateMerge => {
            "Merge a worktree into its target branch as one commit, if the checks pass on the merged result. Needs \
             a `ship` decision on exactly its present content. Safe to repeat. The status is `merged` only if the base \
             holds the work; with `on_branch`, tell the user the `next_step`. Next, call `cleanup_worktree`."
        }
        Method::CleanupWorktree => {
            "Remove a worktree, once it is merged or you give it up. Work that was not merged is saved first: the \
             user gets it back with `orc restore` and the id in `saved`. Safe to repeat."
        }
        Method::AddTask => {
            "Add a task to the backlog, for `orc run` or a later `create_worktree`. It starts nothing."
        }
        Method::AnswerTask => {
            "Answer the question of a task whose attention code is `question`; the attention's message is the \
             question. Its worker goes on in the next `orc run`. If you do not know the answer, ask the user."
        }
        Method::EditTask => {
            "Change the given fields of a task that has not landed. You may add to what it asks for, but only a \
             reviewer may take anything away. To change the text of a task that is running, call `stop_task` first."
        }
        Method::StopTask => {
            "End the attempt of a task that `orc run` works on, and return once its work is saved. The task then \
             waits until it is retried."
        }
        Method::RetryTask => {
            "Let a task that has failed or was stopped run again, from its saved work. It starts nothing. What a \
             person has closed, has taken or has to decide is refused."
        }
        Method::ListTasks => {
            "List the tasks that have not closed, in pages. To work on one, pass its id to `create_worktree`."
        }
        Method::Status => {
            "Show the flows, the worktrees, the number of tasks in each state, and what waits for a person."
        }
        Method::Report => {
            "Report what has landed since a time, with its evidence and cost; what waits for a person, with the \
             command for each; the budget; and why the runs ended."
        }
    }
}

pub fn annotations(method: Method) -> ToolAnnotations {
    use Method::*;
    ToolAnnotations::new()
        .read_only(matches!(
            method,
            GetWorktree | ListWorktrees | ReadFile | ListTasks | Status | Report
        ))
        .destructive(matches!(
            method,
            WriteFile
                | RunCommand
                | UpdateWorktree
                | Decide
                | GateMerge
                | CleanupWorktree
                | EditTask
                | StopTask
        ))
        .idempotent(!matches!(
            method,
            CreateWorktree
                | ProposeDiff
                | RunCommand
                | Commit
                | Decide
                | AddTask
                | AnswerTask
                | RetryTask
        ))
        .open_world(method == RunCommand)
}
