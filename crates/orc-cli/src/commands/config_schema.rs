//! `orc config-schema`.

use crate::Exit;
use crate::output::say;

pub fn run() -> Exit {
    say(format!("{:#}", orc_model::config::schema()));
    Exit::Done
}
