//! Has a read-only agent review a flow, or a set of pull requests, as one change.

use orc_exec::agent::Agent;
use orc_forge::{Pull, Remark};
use orc_git::{Repo, Signature};
use orc_model::error::{Code, Error, Result};
use orc_model::feedback;
use orc_model::feedback::Finding;
use orc_model::marker::Marker;
use orc_model::names::{Oid, RepoName};
use orc_model::readiness::PullState;
use orc_model::records::Flow;
use orc_model::roles::Role;
use orc_sys::progress::Watch;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::pulls::{Forges, number_in, site_of};
use crate::targets::Target;
use crate::task::{Answer, Consultation};
use crate::workspace::{RepoChoice, Workspace};

/// One repo's share of the change.
struct Side<'a> {
    repo: &'a Repo,
    base: Oid,
    head: Oid,
    /// Bottom first, each with its own diff.
    pulls: Vec<(Pull, String)>,
}

#[derive(Serialize)]
pub struct Review<'a> {
    pub summary: String,
    pub findings: Vec<Finding>,
    /// The pull requests that it can be posted on.
    pub pulls: Vec<String>,
    #[serde(skip)]
    sides: Vec<Side<'a>>,
}

/// `names` is a flow, or pull requests as URLs, `repo#12` or `#12`; with none, the flow that is meant.
pub fn review<'a>(
    ws: &'a Workspace,
    names: &[String],
    repos: &RepoChoice,
    agent: Option<&str>,
    watch: Watch,
) -> Result<Review<'a>> {
    crate::task::refuse_idle(ws, ws.config.run.autonomy)?;
    Agent::installed(
        &ws.config,
        ws.host(),
        ws.root(),
        agent.unwrap_or(ws.config.reviewer()),
    )?;
    let forges = Forges::new(ws, watch.cancel);
    let (flow, sides) = match names {
        [_, _, ..] => of_pulls(ws, &forges, names, watch)?,
        [name] if name.contains('#') || name.contains("://") || name.parse::<u32>().is_ok() => {
            of_pulls(ws, &forges, names, watch)?
        }
        _ => {
            let flow = ws.flow(names.first().map(String::as_str))?;
            (
                Some(flow.clone()),
                of_flow(ws, &forges, &flow, &ws.choose_within(&flow, repos)?, watch)?,
            )
        }
    };
    if sides.is_empty() {
        return Err(Error::usage(Code::NoChange, "there is no change to review"));
    }
    let title = flow.as_ref().map_or_else(
        || names.join(", "),
        |flow| {
            flow.title
                .clone()
                .unwrap_or_else(|| flow.branch.to_string())
        },
    );
    let (summary, findings) = ask(ws, agent, &title, flow.as_ref(), &sides, watch)?;
    let pulls = sides
        .iter()
        .flat_map(|side| &side.pulls)
        .map(|(pull, _)| pull.url.clone())
        .collect();
    Ok(Review {
        summary,
        findings,
        pulls,
        sides,
    })
}

fn of_flow<'a>(
    ws: &'a Workspace,
    forges: &Forges,
    flow: &Flow,
    chosen: &[RepoName],
    watch: Watch,
) -> Result<Vec<Side<'a>>> {
    let (mut sides, seen) = (Vec::new(), forges.refresh(flow)?);
    for part in flow.standing().filter(|part| chosen.contains(&part.repo)) {
        let repo = ws.repo(&part.repo)?;
        let open = seen
            .iter()
            .filter(|(pull, _)| pull.repo == part.repo && pull.state == PullState::Open)
            .filter_map(|(_, pull)| pull.clone());
        // What reviewers see is what was pushed.
        match (
            side_of(repo, open.collect(), watch)?,
            repo.tip(&part.branch)?,
        ) {
            (Some(side), _) => sides.push(side),
            (None, Some(head)) => {
                let base = Target::on_base(repo, &part.base)
                    .synced(Signature::Orc)?
                    .commit;
                let base = repo.merge_base(&base, &head)?.unwrap_or(base);
                sides.extend((base != head).then_some(Side {
                    repo,
                    base,
                    head,
                    pulls: Vec::new(),
                }));
            }
            (None, None) => {}
        }
    }
    Ok(sides)
}

fn of_pulls<'a>(
    ws: &'a Workspace,
    forges: &Forges,
    names: &[String],
    watch: Watch,
) -> Result<(Option<Flow>, Vec<Side<'a>>)> {
    let mut named: Vec<(RepoName, Pull)> = Vec::new();
    for name in names {
        let unknown = || {
            Error::usage(
                Code::UnknownPull,
                format!("`{name}` is no pull request of this workspace"),
            )
            .hint("give its URL, or write it as repo#12")
        };
        let (repo, number) = if name.contains("://") {
            let is_there = |repo: &&Repo| {
                site_of(repo).is_ok_and(|site| {
                    name.to_lowercase()
                        .starts_with(&format!("{}/{}/pull", site.root, site.slug).to_lowercase())
                })
            };
            (
                ws.repos()
                    .iter()
                    .find(is_there)
                    .ok_or_else(unknown)?
                    .name
                    .clone(),
                number_in(name),
            )
        } else {
            let (repo, number) = name.rsplit_once('#').unwrap_or(("", name));
            let choice = if repo.is_empty() {
                RepoChoice::This
            } else {
                RepoChoice::Named(vec![RepoName::new(repo)])
            };
            (ws.choose(&choice)?.remove(0), number.parse().ok())
        };
        let pull = forges.of(&repo)?.forge.pull(number.ok_or_else(unknown)?)?;
        if pull.state != PullState::Open {
            return Err(
                Error::usage(Code::NoChange, format!("{} is {}", pull.url, pull.state))
                    .hint("name open ones"),
            );
        } else if named.iter().all(|(_, known)| known.url != pull.url) {
            named.push((repo, pull));
        }
    }
    let mut sides = Vec::new();
    for repo in ws.repos() {
        let own: Vec<_> = named
            .iter()
            .filter(|(name, _)| *name == repo.name)
            .map(|(_, pull)| pull.clone())
            .collect();
        if own
            .windows(2)
            .any(|pair| pair[1].base != pair[0].head_branch)
        {
            return Err(Error::usage(
                Code::UnrelatedPulls,
                format!("the pull requests of `{}` are no stack", repo.name),
            )
            .hint("name one for each repo, or a stack from the bottom up"));
        }
        sides.extend(side_of(repo, own, watch)?);
    }
    let has_one = |flow: &Flow| {
        ws.store.read(|db| db.pulls(&flow.id)).is_ok_and(|own| {
            own.iter()
                .any(|own| named.iter().any(|(_, pull)| pull.url == own.url))
        })
    };
    Ok((
        ws.store.read(|db| db.flows())?.into_iter().rfind(has_one),
        sides,
    ))
}

fn side_of<'a>(repo: &'a Repo, pulls: Vec<Pull>, watch: Watch) -> Result<Option<Side<'a>>> {
    let mut side: Option<Side> = None;
    for pull in pulls {
        repo.fetch(watch.cancel)?;
        let gone = || {
            Error::failed(
                Code::Sync,
                format!("cannot fetch {} and its base", pull.url),
            )
            .hint("check that both branches still exist")
        };
        repo.pull_head(pull.number, watch.cancel)?;
        let head = repo.git.resolve(pull.head.as_str())?.ok_or_else(gone)?;
        let base = repo
            .merge_base(&repo.upstream(&pull.base)?.ok_or_else(gone)?.1, &head)?
            .ok_or_else(gone)?;
        let diff = String::from_utf8_lossy(&repo.diff(&base, &head)?).into_owned();
        let side = side.get_or_insert(Side {
            repo,
            base,
            head: head.clone(),
            pulls: Vec::new(),
        });
        side.head = head;
        side.pulls.push((pull, diff));
    }
    Ok(side)
}

fn ask(
    ws: &Workspace,
    agent: Option<&str>,
    title: &str,
    flow: Option<&Flow>,
    sides: &[Side],
    watch: Watch,
) -> Result<(String, Vec<Finding>)> {
    let diffs = sides.iter().map(|side| {
        Ok((
            &side.repo.name,
            String::from_utf8_lossy(&side.repo.diff(&side.base, &side.head)?).into_owned(),
        ))
    });
    let (diffs, contract) = (
        diffs.collect::<Result<Vec<_>>>()?,
        flow.and_then(|flow| flow.contract.as_deref()),
    );
    let consultation = Consultation {
        role: Role::Reviewer,
        agent,
        title: &format!("Review {title}"),
        flow,
        trees: &sides
            .iter()
            .map(|side| (side.repo, side.head.clone()))
            .collect::<Vec<_>>(),
        prompt: &|instructions, _| feedback::review_prompt(title, instructions, contract, &diffs),
        variables: &[],
        evidence: None,
    };
    let read = |Answer {
                    artifact, notes, ..
                }| {
        let findings = feedback::findings(&Ok(Marker::Ok { artifact, notes }));
        findings.ok_or_else(|| "the reviewer gave no list of findings".into())
    };
    consultation.run(ws, watch, read, |_, _, _| Ok(()))
}

impl Review<'_> {
    /// Posts one review on each pull request. A finding on a line that no diff shows goes in the review's own text.
    pub fn post(&self, ws: &Workspace, watch: Watch) -> Result<()> {
        let forges = Forges::new(ws, watch.cancel);
        for (first, side) in self
            .sides
            .iter()
            .filter(|side| !side.pulls.is_empty())
            .enumerate()
            .map(|(index, side)| (index == 0, side))
        {
            let is_elsewhere = |finding: &Finding| {
                self.sides
                    .iter()
                    .all(|side| side.repo.name != finding.repo || side.pulls.is_empty())
            };
            let mut left: Vec<_> = self
                .findings
                .iter()
                .filter(|finding| finding.repo == side.repo.name || first && is_elsewhere(finding))
                .collect();
            // From the top, whose line numbers are those of the tree that was reviewed.
            for (index, (pull, diff)) in side.pulls.iter().enumerate().rev() {
                let remark = |finding: &Finding| {
                    let (path, line) = finding
                        .path
                        .clone()
                        .zip(finding.line)
                        .filter(|_| finding.repo == side.repo.name)?;
                    feedback::shows(diff, &path, line).then(|| Remark {
                        path,
                        line,
                        body: finding.body.clone(),
                    })
                };
                let mut remarks = Vec::new();
                left.retain(|finding| remark(finding).map(|remark| remarks.push(remark)).is_none());
                let listed =
                    |finding: &&Finding| format!("\n- {}: {}", finding.place(), finding.body);
                let body = format!(
                    "{}\n{}",
                    self.summary,
                    left.iter()
                        .filter(|_| index == 0)
                        .map(listed)
                        .collect::<String>()
                );
                let key = format!(
                    "{} {}",
                    pull.head,
                    hex::encode(Sha256::digest(format!("{body}{remarks:?}")))
                );
                if ws
                    .store
                    .read(|db| db.meta(&format!("reviewed {}", pull.url)))?
                    .as_ref()
                    != Some(&key)
                {
                    forges.of(&side.repo.name)?.forge.review(
                        pull,
                        format!("Review by an agent. {body}").trim_end(),
                        &remarks,
                    )?;
                    ws.store
                        .write(|db| db.set_meta(&format!("reviewed {}", pull.url), &key))?;
                }
            }
        }
        Ok(())
    }
}
