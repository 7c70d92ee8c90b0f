//! Opens the terminals that a job has created itself.
//!
//! Landlock refuses the job all of `/dev/pts`, because a grant would cover the user's terminals.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::call::{Answer, Call};
use crate::files;

/// Returns the number of the terminal at `path`, if it lies in `/dev/pts`.
pub fn number_in_path(path: &[u8]) -> Option<u32> {
    let number = path.strip_prefix(b"/dev/pts/")?;
    str::from_utf8(number).ok()?.parse().ok()
}

/// Answers the `ioctl` `TIOCGPTPEER`, which opens the terminal of a master.
pub fn answer_open_peer(call: &Call) -> io::Result<Answer> {
    let info = call.proc_folder().join(format!("fdinfo/{}", call.int(0)));
    match number_of_master(&info) {
        Some(number) => open(call, number, OFlags::from_bits_retain(call.int(2) as u32)),
        None => Ok(Answer::Continue),
    }
}

/// Opens the terminal `number` for the caller, if it or its parent holds the master.
pub fn open(call: &Call, number: u32, flags: OFlags) -> io::Result<Answer> {
    if !holds_master(call, number) {
        return Ok(Answer::Continue);
    }
    let harmless = OFlags::ACCMODE | OFlags::NONBLOCK;
    let own_flags = (flags & harmless) | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(format!("/dev/pts/{number}"), own_flags, Mode::empty())?;
    // The job may have closed its master, and the number may have passed to a terminal of the
    // user's. That cannot happen any more now that the terminal is open.
    if !holds_master(call, number) {
        return Ok(Answer::Continue);
    }
    let fd = call.add_descriptor(terminal, flags.contains(OFlags::CLOEXEC))?;
    Ok(Answer::Return(fd))
}

fn holds_master(call: &Call, number: u32) -> bool {
    let mut folders = vec![call.proc_folder()];
    // The supervisor may have inherited a master from whatever started orc.
    if let Ok(parent) = call.proc_field("status", "PPid")
        && parent != std::process::id().to_string()
    {
        folders.push(PathBuf::from("/proc").join(parent));
    }
    folders
        .iter()
        .flat_map(|folder| files::children(&folder.join("fdinfo")))
        .any(|info| number_of_master(&info) == Some(number))
}

/// Returns the terminal's number, if the file `info` under `fdinfo` describes a master.
fn number_of_master(info: &Path) -> Option<u32> {
    let text = std::fs::read_to_string(info).ok()?;
    let number = text.lines().find_map(|it| it.strip_prefix("tty-index:"))?;
    number.trim().parse().ok()
}
