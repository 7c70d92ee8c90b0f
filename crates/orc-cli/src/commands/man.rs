//! `orc man` prints or writes the man pages.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use orc_model::error::{Code, Error, Result};
use orc_model::text::count;
use orc_sys::host::Host;
use serde_json::json;

use crate::exit::Exit;
use crate::help;
use crate::output::{Format, print_stdout, short_path};

#[derive(clap::Args)]
pub struct Args {
    /// Write orc.1 and a page for each command into this folder, instead of printing orc.1
    #[arg(long = "dir", id = "man_dir", value_name = "DIR")]
    dir: Option<PathBuf>,
}

pub fn run(orc: Command, host: &Host, args: &Args, format: Format) -> Result<Exit> {
    let mut orc = orc.disable_help_subcommand(true);
    orc.build();
    let main_page = page(&orc, &["orc demo", "orc help flow"]);
    let Some(dir) = &args.dir else {
        print_stdout(main_page.trim_end());
        return Ok(Exit::Done);
    };

    let dir = host.cwd.join(dir);
    let mut pages = vec![(dir.join("orc.1"), main_page)];
    for (name, command) in help::descendants(&orc) {
        let file = dir.join(format!("orc-{}.1", name.replace(' ', "-")));
        pages.push((file, page(command, &help::examples(&name))));
    }
    fs::create_dir_all(&dir).map_err(|error| cannot_write(&dir, error))?;
    for (file, text) in &pages {
        fs::write(file, text).map_err(|error| cannot_write(file, error))?;
    }
    let files: Vec<_> = pages
        .iter()
        .map(|(file, _)| file.to_string_lossy())
        .collect();
    format.report(&json!({ "files": files }), |_| {
        format!(
            "Wrote {} to {}.",
            count(files.len(), "page"),
            short_path(&dir, &host.cwd)
        )
    });
    Ok(Exit::Done)
}

fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::failed(
        Code::Io,
        format!("cannot write {}: {error}", path.display()),
    )
    .hint("pass a writable folder, such as `--dir ~/.local/share/man/man1`")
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
