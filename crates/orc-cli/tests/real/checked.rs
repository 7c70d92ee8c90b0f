//! Runs a project's checks as the gate does, in a pooled tree and in the sandbox, and returns each test's result.

use std::collections::BTreeMap;
use std::env::{join_paths, split_paths, var_os};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use orc_exec::checks::{Subject, run_here};
use orc_model::names::Branch;
use orc_model::records::CheckResult;
use orc_model::test_results::{SelectedTests, TestId, TestResults, TestSelection, TestStatus};
use orc_sys::host::Host;
use orc_sys::process::Cancel;
use orc_sys::progress::Watch;
use orc_testkit::Workspace;

pub struct Project {
    pub ws: Workspace,
    path: OsString,
}

/// The result of one check, with its whole log.
pub struct Checked {
    pub result: CheckResult,
    pub log: String,
}

impl Project {
    /// Commits `files` to a new repo. The folders in `programs` come first on the checks' `PATH`.
    pub fn new(programs: &[PathBuf], files: &[(&str, &str)]) -> Self {
        // A version manager's shims find no toolchain from a scratch home.
        let inherited = var_os("PATH").unwrap_or_default();
        let inherited = split_paths(&inherited).filter(|folder| !folder.ends_with("shims"));
        let cargo = Path::new(env!("CARGO")).parent().unwrap().to_owned();
        let folders = programs.iter().cloned().chain([cargo]).chain(inherited);
        let project = Self {
            ws: Workspace::lone(),
            path: join_paths(folders).unwrap(),
        };
        project.commit(files);
        project
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            self.ws.repo("app").commit(path, content);
        }
    }

    #[track_caller]
    pub fn check(&self, command: &str) -> Checked {
        self.run(&[command], TestSelection::AsConfigured).remove(0)
    }

    #[track_caller]
    pub fn check_all_tests(&self, command: &str) -> Checked {
        self.run(&[command], TestSelection::All).remove(0)
    }

    #[track_caller]
    pub fn check_only(&self, command: &str, name: &str) -> Checked {
        let (check, name) = (command.to_owned(), name.to_owned());
        let tests = vec![TestId { name, file: None }];
        let selection = TestSelection::Only(vec![SelectedTests { check, tests }]);
        self.run(&["false", command], selection).remove(0)
    }

    #[track_caller]
    pub fn run(&self, commands: &[&str], tests: TestSelection) -> Vec<Checked> {
        self.ws.checks(commands.iter().copied());
        let env = [
            ("HOME".into(), self.ws.home().into()),
            ("PATH".into(), self.path.clone()),
            ("LANG".into(), "C.UTF-8".into()),
        ];
        let host = Host::new(self.ws.root(), env!("CARGO_BIN_EXE_orc").into(), env).unwrap();
        let workspace = orc_engine::ops::open(host).unwrap();
        let machine = workspace.machine().unwrap();
        let (repo, main) = (&machine.repos()[0], Branch::new("main"));
        let tip = repo.tip(&main).unwrap().unwrap();
        let subject = Subject {
            tests,
            ..Subject::change(repo, &main, &tip, &tip, &[])
        };
        let cancel = Cancel::new().unwrap();
        let results = run_here(machine, &subject, Watch::new(&cancel, &|_| {})).unwrap();
        let with_log = |result: CheckResult| Checked {
            log: fs::read_to_string(machine.records_dir().join(&result.log)).unwrap(),
            result,
        };
        results.into_iter().map(with_log).collect()
    }
}

impl Checked {
    #[track_caller]
    pub fn results(&self) -> &TestResults {
        let report = &self.result.report;
        let Some(results) = report.results() else {
            panic!("{report:?} for `{}`:\n{}", self.result.command, self.log);
        };
        results
    }

    /// Asserts that the check has exactly these tests.
    #[track_caller]
    pub fn has(&self, expected: &[(&str, TestStatus)]) -> &Self {
        let cases = self.results().cases.iter();
        let found: BTreeMap<_, _> = cases.map(|case| (&*case.id.name, case.status)).collect();
        let expected: BTreeMap<_, _> = expected.iter().copied().collect();
        assert_eq!(found, expected, "`{}`:\n{}", self.result.command, self.log);
        self
    }

    /// Asserts that the check has passed and has run to its end.
    #[track_caller]
    pub fn passes(&self) -> &Self {
        let is_complete = !self.results().is_cut_short;
        assert!(
            self.result.passed && is_complete,
            "`{}`:\n{}",
            self.result.command,
            self.log
        );
        self
    }

    /// Asserts that the check has exited with 0, but before its tests were done.
    #[track_caller]
    pub fn is_cut_short(&self) {
        let is_cut_short = self.results().is_cut_short;
        assert!(
            self.result.passed && is_cut_short,
            "`{}`:\n{}",
            self.result.command,
            self.log
        );
    }

    #[track_caller]
    pub fn output_of(&self, name: &str) -> &str {
        let case = self
            .results()
            .cases
            .iter()
            .find(|case| case.id.name == name);
        &case.expect(name).output
    }
}
