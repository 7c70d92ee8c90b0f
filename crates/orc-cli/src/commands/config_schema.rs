//! `orc config-schema` prints the JSON Schema of `orc.toml`.

use crate::exit::Exit;
use crate::output::print_stdout;

pub fn run() -> Exit {
    print_stdout(format!("{:#}", orc_model::config::schema()));
    Exit::Done
}
