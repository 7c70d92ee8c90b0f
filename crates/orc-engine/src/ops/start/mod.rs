//! Starts a flow: a branch and a worktree in each repo, and tasks from the plan. It does all of that or none.

mod collision;

use std::path::{Path, PathBuf};

use orc_git::Signature;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, RepoName, STATE};
use orc_model::records::{Flow, Part, Scope, Task};
use orc_model::suggest;
use orc_store::{Db, FlowRequest};
use orc_sys::progress::Watch;
use orc_sys::{files, parallel};
use schemars::JsonSchema;
use serde::Serialize;

pub(super) use self::collision::own_plan;
pub use self::collision::{Collision, Obstacle};
use self::collision::{Site, Standing};
use super::plan;
use super::plan::PlanFile;
use crate::targets;
use crate::targets::Target;
use crate::workspace::Workspace;

/// A branch is a file to git, and its lock file needs five bytes more.
const MAX_BRANCH: usize = orc_model::limits::BRANCH.max;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnCollision {
    SuffixAll,
    SuffixConflicting,
    Adopt,
    Abort,
}

/// What a start would meet. Taking it changes nothing but the remote-tracking branches.
pub struct Survey<'a> {
    pub branch: Branch,
    plan: Option<PlanFile>,
    pub(super) course: Option<FlowRequest>,
    sites: Vec<(Site<'a>, Standing)>,
}

#[derive(Debug, Serialize)]
pub struct Started {
    #[serde(flatten)]
    pub flow: Flow,
    pub worktrees: Vec<Worktree>,
    pub tasks: Vec<Task>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Worktree {
    pub repo: RepoName,
    pub branch: Branch,
    pub base: Branch,
    pub path: PathBuf,
}

impl Worktree {
    pub(crate) fn all(ws: &Workspace, flow: &Flow) -> Vec<Self> {
        let of = |Part {
                      repo,
                      branch,
                      base,
                      worktree,
                      ..
                  }: Part| Self {
            repo,
            branch,
            base,
            path: ws.root().join(worktree),
        };
        flow.standing().cloned().map(of).collect()
    }
}

pub fn survey<'a>(
    ws: &'a Workspace,
    branch: &Branch,
    plan: Option<&Path>,
    repos: &[RepoName],
    watch: Watch,
) -> Result<Survey<'a>> {
    let plan = plan
        .map(|path| PlanFile::load(ws, path, repos))
        .transpose()?;
    let repos = ws.merge_order(repos, &[]);
    let repos = repos
        .iter()
        .map(|name| ws.available(name))
        .collect::<Result<Vec<_>>>()?;
    if branch.as_str().len() > MAX_BRANCH
        || !repos
            .first()
            .map_or(Ok(false), |repo| repo.is_valid_branch(branch))?
    {
        return Err(Error::usage(
            Code::BadBranch,
            format!("`{branch}` cannot be a branch name"),
        )
        .hint(format!(
            "use at most {MAX_BRANCH} letters, digits, `-`, `_` and `/`, as in feat/login"
        )));
    }
    ws.store.read(|db| refuse_twin(db, branch))?;
    let sites = parallel::map(&repos, |repo| {
        repo.fetch(watch.cancel)?;
        let base = targets::base(ws, repo, watch.cancel)?;
        if base == *branch {
            return Err(Error::usage(
                Code::BadBranch,
                format!("`{branch}` is the base branch of `{}`", repo.name),
            )
            .hint("give the flow a name of its own"));
        }
        let site = Site {
            repo,
            start: Target::on_base(repo, &base).synced(Signature::User)?.commit,
            base,
        };
        let standing = site.standing(ws, branch)?;
        Ok((site, standing))
    });
    Ok(Survey {
        branch: branch.clone(),
        plan,
        course: None,
        sites: all_or_errors(sites)?,
    })
}

/// Every repo's error at once, so that the user need not meet them one run at a time.
fn all_or_errors<T>(results: Vec<Result<T>>) -> Result<Vec<T>> {
    let errors: Vec<_> = results
        .iter()
        .filter_map(|result| result.as_ref().err())
        .collect();
    if errors.len() < 2 || errors.iter().any(|error| error.stops_everything()) {
        return results.into_iter().collect();
    }
    let message = errors
        .iter()
        .map(|error| error.in_full())
        .collect::<Vec<_>>()
        .join("\n");
    Err(Error {
        message,
        hint: None,
        ..errors[0].clone()
    })
}

fn refuse_twin(db: &Db, branch: &Branch) -> Result<()> {
    if db
        .flows()?
        .iter()
        .chain(&db.starting_flows()?)
        .any(|flow| flow.is_live() && flow.branch == *branch)
    {
        return Err(Error::usage(
            Code::FlowExists,
            format!("the flow `{branch}` is in progress already"),
        )
        .hint(format!(
            "`orc resume {branch}` carries it on; `orc cleanup {branch} --force` gives it up"
        )));
    }
    Ok(())
}

impl<'a> Survey<'a> {
    /// The commits that the flow would start from.
    pub(super) fn bases(&self) -> Vec<(&'a orc_git::Repo, orc_model::names::Oid)> {
        self.sites
            .iter()
            .map(|(site, _)| (site.repo, site.start.clone()))
            .collect()
    }

    pub fn collisions(&self) -> Vec<Collision> {
        let collision = |(site, standing): &(Site, Standing)| match standing {
            Standing::Taken(obstacle) => Some(Collision {
                repo: site.repo.name.clone(),
                obstacle: obstacle.clone(),
            }),
            _ => None,
        };
        self.sites.iter().filter_map(collision).collect()
    }

    /// The flow's name, with the suffix that it was given, and each repo's part.
    fn resolve(
        &self,
        ws: &Workspace,
        choice: Option<OnCollision>,
    ) -> Result<(Branch, Option<String>, Vec<Part>)> {
        let collisions = self.collisions();
        let choice = choice.filter(|_| !collisions.is_empty());
        let described = |which: &dyn Fn(&&Collision) -> bool| {
            collisions
                .iter()
                .filter(which)
                .map(|c| format!("\n  {}", c.describe(&self.branch)))
                .collect::<String>()
        };
        match choice {
            None if !collisions.is_empty() => {
                let repos = suggest::quoted(collisions.iter().map(|collision| &collision.repo));
                return Err(Error::needs_person(
                    Code::Collision,
                    format!("branch collision in {repos}:{}", described(&|_| true)),
                )
                .hint("choose another name, or pass --on-collision suffix-all, suffix-conflicting, adopt or abort"));
            }
            Some(OnCollision::Abort) => {
                return Err(Error::needs_person(
                    Code::Aborted,
                    format!("aborted, and nothing was written:{}", described(&|_| true)),
                ));
            }
            Some(OnCollision::Adopt) if !collisions.iter().all(Collision::can_adopt) => {
                return Err(Error::needs_person(
                    Code::Collision,
                    format!("cannot adopt:{}", described(&|c| !c.can_adopt())),
                )
                .hint("free the branch there, or choose another name"));
            }
            _ => {}
        }
        let (mut name, mut suffix) = (self.branch.clone(), None);
        if choice == Some(OnCollision::SuffixAll) {
            let sites: Vec<_> = self.sites.iter().map(|(site, _)| site).collect();
            name = self.free_name(
                ws,
                &sites,
                (2..).map(|number| self.branch.with_suffix(number)),
            )?;
            suffix = name
                .as_str()
                .strip_prefix(self.branch.as_str())
                .map(str::to_owned);
        }
        let part = |(site, standing): &(Site, Standing)| {
            let (branch, start, adopted) = match (standing, choice) {
                (_, Some(OnCollision::SuffixAll)) | (Standing::Absent, _) => {
                    (name.clone(), &site.start, None)
                }
                (Standing::OnRemote(tip), _) => (name.clone(), tip, None),
                (Standing::Empty { tip, start }, _) => (name.clone(), start, Some(tip)),
                (Standing::Taken(Obstacle::Diverged(tip, _)), Some(OnCollision::Adopt)) => {
                    (name.clone(), tip, Some(tip))
                }
                (Standing::Taken(_), _) => {
                    let own = name.with_suffix(
                        orc_model::names::sanitize(site.repo.name.as_str()).replace('.', "-"),
                    );
                    let names = [own.clone()]
                        .into_iter()
                        .chain((2..).map(|number| own.with_suffix(number)));
                    (self.free_name(ws, &[site], names)?, &site.start, None)
                }
            };
            let (repo, base, start, adopted) = (
                site.repo.name.clone(),
                site.base.clone(),
                start.clone(),
                adopted.cloned(),
            );
            Ok(Part {
                repo,
                branch,
                base,
                worktree: PathBuf::new(),
                start,
                adopted,
                landed: None,
                reverted: false,
                cleaned: false,
            })
        };
        let parts = self.sites.iter().map(part).collect::<Result<_>>()?;
        Ok((name, suffix, parts))
    }

    /// The first of `names` that none of `sites` knows, locally or on its remote.
    fn free_name(
        &self,
        ws: &Workspace,
        sites: &[&Site],
        names: impl Iterator<Item = Branch>,
    ) -> Result<Branch> {
        for name in names.take(50) {
            let standings = sites
                .iter()
                .map(|site| site.standing(ws, &name))
                .collect::<Result<Vec<_>>>()?;
            let absent = standings
                .iter()
                .all(|standing| matches!(standing, Standing::Absent));
            if absent && ws.store.read(|db| Ok(refuse_twin(db, &name).is_ok()))? {
                return Ok(name);
            }
        }
        Err(Error::needs_person(
            Code::Collision,
            format!("no suffix makes `{}` free", self.branch),
        )
        .hint("choose another name"))
    }
}

pub fn start(
    ws: &Workspace,
    survey: &Survey,
    on_collision: Option<OnCollision>,
    watch: Watch,
) -> Result<Started> {
    let (branch, suffix, mut parts) = survey.resolve(ws, on_collision)?;
    let owner = ws.owner()?;
    let id = survey.course.as_ref().map_or_else(
        || FlowId::new(ulid::Ulid::generate().to_string()),
        |course| course.id.clone(),
    );
    ws.store.write(|db| {
        refuse_twin(db, &branch)?;
        let folder = free_folder(ws, db, &branch, &parts, survey.plan.as_ref())?;
        for part in &mut parts {
            part.worktree = Workspace::worktree_path(&part.repo, &folder);
            db.set_base(&part.repo, &part.base)?;
        }
        db.add_flow(&id, &branch, suffix.as_deref(), &folder, owner, &parts)
    })?;
    let made = parallel::map(&parts, |part| {
        watch.cancel.check()?;
        let repo = ws.register(&part.repo)?;
        match &part.adopted {
            None => repo.create_branch(&part.branch, &part.start)?,
            Some(old) => repo.repoint_branch(&part.branch, old, &part.start)?,
        }
        orc_sys::crash::point();
        ws.add_worktree(repo, &part.worktree, &part.branch)
    });
    let finished = all_or_errors(made).and_then(|_| {
        ws.store.write(|db| {
            survey
                .plan
                .iter()
                .try_for_each(|plan| plan::apply(ws, db, &id, plan).map(drop))?;
            survey
                .course
                .iter()
                .try_for_each(|course| super::flow::seed(db, course))?;
            db.flow_started(&id)
        })
    });
    if let Err(error) = finished {
        roll_back(ws, &id)?;
        return Err(Error {
            message: format!("{error}\nNothing was started."),
            ..error
        });
    }
    ws.store.read(|db| {
        let (flow, tasks) = (
            db.flow(&id)?,
            db.tasks(
                &Scope {
                    flow: Some(id.clone()),
                    ..Scope::default()
                },
                true,
            )?,
        );
        Ok(Started {
            worktrees: Worktree::all(ws, &flow),
            flow,
            tasks,
        })
    })
}

/// Two branches can have the same sanitised name, and a folder under `.orc` may be someone else's.
fn free_folder(
    ws: &Workspace,
    db: &Db,
    branch: &Branch,
    parts: &[Part],
    plan: Option<&PlanFile>,
) -> Result<String> {
    let flows = [db.flows()?, db.starting_flows()?].concat();
    let is_free = |folder: &String| {
        let has_it = |flow: &&Flow| flow.folder.eq_ignore_ascii_case(folder);
        let left_by_us = flows
            .iter()
            .filter(has_it)
            .all(|flow| flow.standing().next().is_none());
        let roots = parts
            .iter()
            .filter_map(|part| ws.repo(&part.repo).ok())
            .map(|repo| repo.root.as_path())
            .chain([ws.root()]);
        // The plan may have been written where the flow will keep it.
        let is_taken = |state: PathBuf| {
            state.exists() && plan.is_none_or(|plan| !plan.path.starts_with(&state))
        };
        let taken = roots
            .map(|root| root.join(STATE).join(folder))
            .any(is_taken);
        let mut worktrees = parts
            .iter()
            .map(|part| ws.root().join(Workspace::worktree_path(&part.repo, folder)));
        let reserved = ["drafts", "ignored", "logs", "running"].contains(&folder.as_str())
            || folder.starts_with("orc.")
            || folder.ends_with(".lock");
        left_by_us && !reserved && !taken && worktrees.all(|path| path.symlink_metadata().is_err())
    };
    let numbered = (2..).map(|number| branch.with_suffix(number).sanitized());
    Ok([branch.sanitized()]
        .into_iter()
        .chain(numbered)
        .map(|f| f.replace("orc.", "orc-"))
        .find(is_free)
        .unwrap_or_default())
}

/// Undoes a start that failed or was killed, so that it leaves nothing in any repo.
pub(crate) fn roll_back(ws: &Workspace, id: &FlowId) -> Result<()> {
    let Some(flow) = ws
        .store
        .read(|db| db.starting_flows())?
        .into_iter()
        .find(|flow| flow.id == *id)
    else {
        return Ok(());
    };
    for part in &flow.parts {
        let Ok(repo) = ws.repo(&part.repo) else {
            continue;
        };
        let path = ws.root().join(&part.worktree);
        // After a crash, someone may have found the worktree and begun to work in it.
        let filled = repo
            .checkout_at(&path)?
            .filter(|checkout| checkout.exists() && checkout.git.dir().join("index").exists());
        if let Some(checkout) =
            filled.filter(|checkout| checkout.edits().is_ok_and(|edits| !edits.is_empty()))
        {
            super::restore::save(
                ws,
                repo,
                &checkout.snapshot("Unfinished start")?,
                None,
                "a start that did not finish",
            )?;
        }
        repo.remove_worktree(&path)?;
        files::remove_empty_parents(&path, &ws.place.state_dir());
        if repo.tip(&part.branch)?.as_ref() == Some(&part.start)
            && repo.checkout_of(&part.branch)?.is_none()
        {
            match &part.adopted {
                None => repo.delete_ref(&part.branch.full_ref(), Some(&part.start))?,
                Some(old) => repo.repoint_branch(&part.branch, &part.start, old)?,
            }
        }
    }
    ws.store.write(|db| db.drop_flow(id))
}
