//! `orc allow` adds a host, a port, a path or a variable to what the sandbox allows.

use orc_engine::Workspace;
use orc_engine::ops::allow::{self, KindFlag, Report, Request};
use orc_model::error::Result;
use orc_model::text::plain;

use crate::exit::Exit;
use crate::output::{Format, short_path, warn};
use crate::render;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("kind").args(["write", "socket", "host", "env"]))]
pub struct Args {
    /// A host, a port on this machine, a path to read, or the name of a variable
    #[arg(required = true, value_name = "HOST|PORT|PATH|VARIABLE")]
    names: Vec<String>,
    /// Let jobs write the paths too
    #[arg(long)]
    write: bool,
    /// Take the arguments as unix sockets, or folders of them
    #[arg(long)]
    socket: bool,
    /// Take the arguments as hosts, even those without a dot
    #[arg(long)]
    host: bool,
    /// Take the arguments as variables, even those in lower case
    #[arg(long)]
    env: bool,
    /// Give the hosts, ports and variables only to this agent, and to no check
    #[arg(long, value_name = "NAME", conflicts_with_all = ["write", "socket", "env"])]
    agent: Option<String>,
}

impl Args {
    fn kind(&self) -> Option<KindFlag> {
        if self.write {
            Some(KindFlag::Write)
        } else if self.socket {
            Some(KindFlag::Socket)
        } else if self.host {
            Some(KindFlag::Host)
        } else if self.env {
            Some(KindFlag::Variable)
        } else {
            None
        }
    }
}

pub fn run(ws: &Workspace, args: Args, format: Format) -> Result<Exit> {
    let request = Request {
        kind: args.kind(),
        names: args.names,
        agent: args.agent,
    };
    let report = allow::allow(ws, &request)?;
    for allowed in report.allowed.iter().filter(|allowed| allowed.added) {
        if let Some(warning) = &allowed.access.warning {
            warn(&format!("`{}`: {warning}", allowed.access.name));
        }
    }
    format.report(&report, |report| describe(ws, report));
    Ok(Exit::Done)
}

fn describe(ws: &Workspace, report: &Report) -> String {
    let file = short_path(&report.file, &ws.host().cwd);
    let mut text = String::new();
    for allowed in &report.allowed {
        let (access, setting) = (&allowed.access, &allowed.setting);
        text += &plain(&if allowed.added {
            format!("Allowed {access}, under `{setting}` in {file}\n")
        } else {
            format!("The sandbox allows {access} already\n")
        });
    }
    for task in &report.released {
        text += &format!("Ready for `orc run`: {}\n", render::task::label(task));
    }
    text
}
