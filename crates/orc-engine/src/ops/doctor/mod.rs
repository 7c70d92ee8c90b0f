//! Looks for what would stop a run, and says how to fix it. It changes nothing, except that it
//! stores the proofs of the checks.

mod agent_access;
mod finding;
mod machine;
mod proof;
mod protected;
mod repo;
mod sandbox;
mod store;

use std::sync::Arc;
use std::time::Duration;

use orc_git::Repo;
use orc_model::config::Config;
use orc_model::config::nomad::RunnerKind;
use orc_model::error::{Code, Result};
use orc_model::suggest;
use orc_sys::host::Host;
use orc_sys::parallel;
use orc_sys::process::Cancel;
use orc_sys::progress::Watch;
use serde::Serialize;

pub use self::finding::{Finding, Status};
use self::finding::{Verdict, good, warn, warn_about};
use self::repo::RepoChecks;
use self::store::Contents;
use crate::runners::Nomad;
use crate::workspace::{CONFIG, Place, Workspace};
use crate::{views, workspace};

/// Someone is waiting for the report, so a remote or a signer gets less time than in a run.
const MAX_GIT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, Serialize)]
pub struct Report {
    /// Whether nothing failed. Warnings do not count.
    pub ok: bool,
    pub checks: Vec<Finding>,
}

/// Runs every check of the machine, the configuration, the store and the repos. A check that cannot
/// be made after an earlier failure is left out.
pub fn doctor(host: &Host, watch: Watch) -> Result<Report> {
    let cancel = watch.cancel;
    let host = Arc::new(host.clone());
    let located = workspace::locate(&host);
    let place = located.as_ref().ok();
    let loaded = match place {
        Some(place) => workspace::load_config(&host, place),
        None => workspace::personal_config(&host),
    };
    let config = loaded.as_ref().ok();
    let git = machine::git(&host);
    let git_works = git.is_ok();

    let mut checks = vec![
        Finding::new("git", git),
        Finding::new("workspace", check_location(&located)),
        Finding::new("config", check_config(place, &loaded)),
        Finding::new("sandbox", sandbox::check(&host, config)),
        Finding::new("pool", machine::pool(&host)),
    ];
    // Checking the defaults instead would give findings about settings that the user has not
    // chosen.
    if let Some(config) = config {
        let root = place.map_or(&host.cwd, |place| &place.root);
        checks.extend(machine::agents(&host, root, config));
        if config.run.runner == RunnerKind::Nomad {
            checks.push(Finding::new("nomad", check_nomad(&host)));
        }
    }
    if let Some(place) = place {
        let contents = store::read(place);
        checks.push(Finding::new("store", store::check(place, &contents)));
        for damage in views::damaged_files(place) {
            checks.push(Finding::new("registry", warn_about(damage)));
        }
        // Opening a store of an older format would upgrade it.
        let is_store_usable = match &contents {
            Ok(read) => read.is_some() || !place.store_dir().join(orc_store::FILE).exists(),
            Err(_) => false,
        };
        if git_works {
            let contents = contents.ok().flatten().unwrap_or_default();
            checks.extend(check_repos(&host, place, config, &contents, cancel));
        }
        if let Some(config) = config
            && is_store_usable
        {
            let ws = Workspace::with_config(&host, place, config.clone());
            checks.extend(prove_repos(&ws, &checks, watch));
        }
    }
    cancel.check()?;
    Ok(Report {
        ok: checks.iter().all(|finding| finding.status != Status::Fail),
        checks,
    })
}

/// Proves the checks of each repo, unless one of the `earlier` findings keeps its jobs from running.
fn prove_repos(ws: &Workspace, earlier: &[Finding], watch: Watch) -> Vec<Finding> {
    let has_failed = |name: &str| {
        let mut failures = earlier.iter().filter(|it| it.status == Status::Fail);
        failures.any(|finding| finding.name == name)
    };
    if ["git", "sandbox", "pool", "nomad", "store"]
        .into_iter()
        .any(has_failed)
    {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for repo in ws.repos() {
        let mut topics = ["owner", "commit", "remote", "base", "filters"].iter();
        if !topics.any(|topic| has_failed(&format!("repo/{}/{topic}", repo.name))) {
            findings.extend(proof::check(ws, repo, watch));
        }
    }
    if let Err(error) = crate::proof::require_gate_programs(ws) {
        findings.push(Finding::new("gate/checks", Err(error)));
    }
    findings
}

/// Reports which workspace or repo the command runs in. Being in neither is only a warning.
fn check_location(located: &Result<Place>) -> Verdict {
    match located {
        Ok(place) if place.lone => good(format!("the repo at {}", place.root.display())),
        Ok(place) => {
            let repos = suggest::quoted(place.repo_names());
            good(format!("{}, with {repos}", place.root.display()))
        }
        Err(error) if error.code == Code::Loose => {
            warn(&error.message, "cd into one to have its repos checked too")
        }
        Err(error) => Err(error.clone()),
    }
}

/// Reports whether the configuration could be loaded, and warns if the workspace has no `orc.toml`.
fn check_config(place: Option<&Place>, loaded: &Result<Config>) -> Verdict {
    if let Err(error) = loaded {
        return Err(error.clone());
    }
    let Some(place) = place else {
        return good("no fault in the personal settings");
    };
    let path = place.root.join(CONFIG);
    if !path.exists() {
        return warn(
            format!("there is no {}", path.display()),
            "`orc init` proposes one",
        );
    }
    good(format!("{} is valid", path.display()))
}

fn check_nomad(host: &Arc<Host>) -> Verdict {
    Nomad::check_host_connection(host)?;
    good("it answers, and takes the token")
}

/// Checks each repo, in parallel, and then the protected paths. Without a valid `config`, the repos
/// get the default settings.
fn check_repos(
    host: &Arc<Host>,
    place: &Place,
    config: Option<&Config>,
    contents: &Contents,
    cancel: &Cancel,
) -> Vec<Finding> {
    let defaults = Config::default();
    let settings = config.unwrap_or(&defaults);
    let timeout = settings.run.git_timeout.0.min(MAX_GIT_TIMEOUT);
    let repos: Vec<Repo> = place
        .members
        .iter()
        .map(|member| Repo::new(host, member, settings.repo(&member.name), timeout))
        .collect();
    let by_repo = parallel::map(&repos, |repo| {
        RepoChecks {
            host,
            place,
            repo,
            contents,
            config,
            cancel,
        }
        .run()
    });
    let mut findings: Vec<Finding> = by_repo.into_iter().flatten().collect();
    findings.extend(protected::check(place, &repos));
    findings
}
