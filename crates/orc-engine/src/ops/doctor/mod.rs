//! Looks for what would stop a run, and says how to mend it. It changes nothing, and so opens no `Workspace`.

mod machine;
mod repo;
mod store;

use std::sync::Arc;
use std::time::Duration;

use orc_git::Repo;
use orc_model::config::Config;
use orc_model::config::nomad::RunnerKind;
use orc_model::error::{Code, Error, Result};
use orc_model::suggest;
use orc_sys::host::Host;
use orc_sys::parallel;
use orc_sys::process::Cancel;
use serde::Serialize;

use crate::runners::Nomad;
use crate::workspace;
use crate::workspace::{CONFIG, Place};

/// Someone is waiting for the report, so a remote or a signer gets less time than in a run.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug, Serialize)]
pub struct Report {
    /// Whether nothing failed. Warnings do not count.
    pub ok: bool,
    pub checks: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    /// Such as `git`, `agent/claude` or `repo/api/signing`.
    pub name: String,
    pub status: Status,
    pub message: String,
    pub hint: Option<String>,
}

/// A finding that has no name yet. An error is a failure.
type Verdict = Result<Health>;

enum Health {
    Good(String),
    Doubtful { message: String, hint: String },
}

fn good(message: impl Into<String>) -> Verdict {
    Ok(Health::Good(message.into()))
}

fn warn(message: impl Into<String>, hint: impl Into<String>) -> Verdict {
    Ok(Health::Doubtful {
        message: message.into(),
        hint: hint.into(),
    })
}

fn fail(message: impl Into<String>, hint: impl Into<String>) -> Verdict {
    Err(Error::failed(Code::Doctor, message).hint(hint))
}

impl Finding {
    fn new(name: impl Into<String>, verdict: Verdict) -> Self {
        let (status, message, hint) = match verdict {
            Ok(Health::Good(message)) => (Status::Ok, message, None),
            Ok(Health::Doubtful { message, hint }) => (Status::Warn, message, Some(hint)),
            Err(Error { message, hint, .. }) => (
                Status::Fail,
                message,
                hint.or(Some("mend that, then run `orc doctor` again".into())),
            ),
        };
        Self {
            name: name.into(),
            status,
            message,
            hint,
        }
    }
}

pub fn doctor(host: &Host, cancel: &Cancel) -> Result<Report> {
    let host = Arc::new(host.clone());
    let located = workspace::locate(&host);
    let place = located.as_ref().ok();
    let config = place.map_or_else(
        || workspace::personal_config(&host),
        |place| workspace::load_config(&host, place),
    );
    let git = machine::git(&host);
    let git_works = git.is_ok();

    let mut checks = vec![
        Finding::new("git", git),
        Finding::new("workspace", whereabouts(&located)),
        Finding::new("config", configuration(place, &config)),
        Finding::new("sandbox", machine::sandbox(config.as_ref().ok())),
        Finding::new("pool", machine::pool(&host)),
    ];
    // The defaults would give findings about settings that the user has not chosen.
    if let Ok(config) = &config {
        checks.extend(machine::agents(
            &host,
            place.map_or(&host.cwd, |place| &place.root),
            config,
        ));
        if config.run.runner == RunnerKind::Nomad {
            checks.push(Finding::new(
                "nomad",
                Nomad::answers(&host).and_then(|()| good("it answers, and takes the token")),
            ));
        }
    }
    if let Some(place) = place {
        let contents = store::read(place);
        checks.push(Finding::new("store", store::soundness(place, &contents)));
        for fault in crate::views::damaged_files(place) {
            checks.push(Finding::new(
                "registry",
                warn(fault.message, fault.hint.unwrap_or_default()),
            ));
        }
        if git_works {
            checks.extend(repos(
                &host,
                place,
                config.as_ref().ok(),
                &contents.ok().flatten().unwrap_or_default(),
                cancel,
            ));
        }
    }
    cancel.check()?;
    Ok(Report {
        ok: checks.iter().all(|finding| finding.status != Status::Fail),
        checks,
    })
}

fn whereabouts(located: &Result<Place>) -> Verdict {
    match located {
        Ok(place) if place.lone => good(format!("the repo at {}", place.root.display())),
        Ok(place) => good(format!(
            "{}, with {}",
            place.root.display(),
            suggest::quoted(place.repo_names())
        )),
        Err(error) if error.code == Code::Loose => {
            warn(&error.message, "cd into one to have its repos checked too")
        }
        Err(error) => Err(error.clone()),
    }
}

fn configuration(place: Option<&Place>, config: &Result<Config>) -> Verdict {
    config.as_ref().map_err(Error::clone)?;
    match place.map(|place| place.root.join(CONFIG)) {
        Some(path) if path.exists() => good(format!("{} is valid", path.display())),
        Some(path) => warn(
            format!("there is no {}", path.display()),
            "`orc init` proposes one",
        ),
        None => good("no fault in the personal settings"),
    }
}

fn repos(
    host: &Arc<Host>,
    place: &Place,
    config: Option<&Config>,
    contents: &store::Contents,
    cancel: &Cancel,
) -> Vec<Finding> {
    let defaults = Config::default();
    let settings = config.unwrap_or(&defaults);
    let findings = parallel::map(&place.members, |found| {
        let repo = Repo::new(
            host,
            found,
            settings.repo(&found.name),
            settings.run.git_timeout.0.min(PATIENCE),
        );
        repo::Exam {
            host,
            place,
            repo: &repo,
            contents,
            config,
            cancel,
        }
        .findings()
    });
    findings.into_iter().flatten().collect()
}
