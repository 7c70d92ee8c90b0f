//! `orc man`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use orc_model::error::{Code, Error, Result};
use orc_model::text::count;
use orc_sys::host::Host;
use serde_json::json;

use crate::args::Cli;
use crate::output::{Out, path, say};
use crate::{Exit, help};

#[derive(clap::Args)]
pub struct Args {
    /// Write orc.1 and a page for each command into this folder, in place of printing orc.1
    #[arg(long = "dir", id = "man_dir", value_name = "DIR")]
    dir: Option<PathBuf>,
}

pub fn run(host: &Host, args: &Args, out: Out) -> Result<Exit> {
    let mut orc = Cli::command().disable_help_subcommand(true);
    orc.build();
    let front = page(&orc, &["orc demo", "orc help flow"]);
    let Some(dir) = args.dir.as_ref().map(|dir| host.cwd.join(dir)) else {
        say(front.trim_end());
        return Ok(Exit::Done);
    };
    let mut pages = vec![(dir.join("orc.1"), front)];
    for (name, command) in help::descendants(&orc) {
        pages.push((
            dir.join(format!("orc-{}.1", name.replace(' ', "-"))),
            page(command, &help::examples(&name)),
        ));
    }
    let failed = |path: &Path, error| {
        Error::failed(
            Code::Io,
            format!("cannot write {}: {error}", path.display()),
        )
        .hint("name a folder that you may write, such as ~/.local/share/man/man1")
    };
    fs::create_dir_all(&dir).map_err(|error| failed(&dir, error))?;
    for (file, text) in &pages {
        fs::write(file, text).map_err(|error| failed(file, error))?;
    }
    let files: Vec<_> = pages
        .iter()
        .map(|(file, _)| file.to_string_lossy())
        .collect();
    out.report(&json!({ "files": files }), |_| {
        format!(
            "Wrote {} to {}.",
            count(files.len(), "page"),
            path(&dir, &host.cwd)
        )
    });
    Ok(Exit::Done)
}

fn page(command: &Command, examples: &[&str]) -> String {
    let mut text = Vec::new();
    let man = Man::new(command.clone()).source(concat!("orc ", env!("CARGO_PKG_VERSION")));
    man.render(&mut text).expect("memory takes any write");
    // clap's own section for such text would run the examples together as one paragraph.
    let mut rest = Roff::new();
    rest.control("SH", ["EXAMPLES"]).control("nf", []);
    for example in examples {
        rest.text([roman(*example)]);
    }
    rest.control("fi", [])
        .control("SH", ["EXIT STATUS"])
        .text([roman(help::EXIT_CODES)]);
    String::from_utf8_lossy(&text).into_owned() + &rest.to_roff()
}
