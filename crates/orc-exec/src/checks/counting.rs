//! Prepares one check so that its runners report each test, and collects the report afterwards.

use std::env::split_paths;
use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_ecosystem::runners::{self, Check, Reading, Selection};
use orc_model::config::{CommandLine, Patterns};
use orc_model::error::Result;
use orc_model::test_results::TestReport;
use orc_sys::files::{self, IoContext};
use orc_sys::host::{Env, Host};
use orc_sys::process::Program;

use super::hooks::write_hooks;
use super::scripts::text_of_scripts;
use super::written_files::{CheckFiles, FileTime, written_at};
use crate::tree::Slot;

/// The coarsest clock of a file system ticks every two seconds.
const MAX_CLOCK_WAIT_MILLISECONDS: u32 = 2000;

pub(super) struct TestCounter<'a> {
    top: PathBuf,
    results: PathBuf,
    began: FileTime,
    test_report: &'a Patterns,
    reading: Reading,
}

impl<'a> TestCounter<'a> {
    /// Adds the runners' hooks to `program`, which is about to run `command`.
    pub fn start(
        host: &Host,
        slot: &Slot,
        program: &mut Program,
        command: &CommandLine,
        selection: Selection,
        test_report: &'a Patterns,
    ) -> Result<Self> {
        let hooks = slot.orc_path("test-hooks");
        let results = slot.orc_path("test-results");
        files::reset_dir(&results)?;
        let began = written_at(&results.metadata().at("read", &results)?);
        if !test_report.written().is_empty() {
            wait_for_clock(&results, began)?;
        }

        let paths = [&program.cwd, &hooks, &results, &host.exe].map(|path| usable_text(path));
        if let [Some(top), Some(hooks_text), Some(results_text), Some(orc)] = paths {
            let check = Check {
                top,
                hooks: hooks_text,
                results: results_text,
                orc,
                selection,
                env: &program.env,
                scripts: &text_of_scripts(&program.cwd, &command.to_string()),
                find_program: &|name| find_program(&program.env, name),
            };
            let injection = runners::inject(&check);
            write_hooks(&hooks, &injection.files)?;
            for (name, value) in injection.variables {
                program.set(name, value);
            }
            program.allow(|rules| rules.write([&hooks, &results]));
        }
        Ok(Self {
            top: program.cwd.clone(),
            results,
            began,
            test_report,
            reading: runners::start_reading(),
        })
    }

    /// Takes the next piece of the check's output.
    pub fn push(&mut self, bytes: &[u8]) {
        self.reading.push(bytes);
    }

    /// Returns the report, and whether the check has written a file that `test_report` names.
    pub fn finish(self) -> (TestReport, bool) {
        let mut tops = vec![self.top.to_string_lossy().into_owned()];
        if let Ok(real) = self.top.canonicalize()
            && real != self.top
        {
            tops.insert(0, real.to_string_lossy().into_owned());
        }
        let files = CheckFiles::new(&self.top, &self.results, self.began);
        self.reading.finish(&files, self.test_report, &tops)
    }
}

/// Returns the path as text, if it can be an entry of a variable such as `PATH`.
fn usable_text(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| !text.contains(':'))
}

/// Waits until the file system's clock has passed `time`, so that even a quick check's report is newer than that.
fn wait_for_clock(folder: &Path, time: FileTime) -> Result<()> {
    let probe = folder.join("clock");
    for _ in 0..MAX_CLOCK_WAIT_MILLISECONDS {
        files::write(&probe, "tick")?;
        if written_at(&probe.metadata().at("read", &probe)?) > time {
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    files::remove(&probe)
}

/// Returns `None` if a relative entry of `PATH` comes first, since the program then depends on the current folder.
fn find_program(env: &Env, name: &str) -> Option<String> {
    for folder in split_paths(env.get(OsStr::new("PATH"))?) {
        if folder.is_relative() {
            return None;
        }
        let path = folder.join(name);
        if let Ok(found) = path.metadata()
            && found.is_file()
            && found.permissions().mode() & 0o111 != 0
        {
            return path.into_os_string().into_string().ok();
        }
    }
    None
}
