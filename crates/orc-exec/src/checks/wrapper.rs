//! What orc does when a shim hands it a check's call of `cargo` or `go`. It runs inside that check's sandbox.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use orc_ecosystem::runners::{
    self, Call, Ended, KEEP_GOING_VARIABLE, ONLY_VARIABLE, RESULTS_VARIABLE, Source, Wrapped,
    events,
};
use orc_model::test_results::TestId;
use orc_sys::files;
use orc_sys::host::Env;
use orc_sys::process::{Input, Program, Stream, relay};

pub use orc_ecosystem::runners::WRAPPER_COMMAND as COMMAND;

const CANNOT_RUN: i32 = 127;

/// Runs the program at `path`, whose shim is called `name`, and returns its exit code.
pub fn main(mut env: Env, name: &OsStr, path: &OsString, arguments: &[OsString]) -> i32 {
    // Without this variable, a runner that a test starts is not counted.
    let results = env.remove(OsStr::new(RESULTS_VARIABLE)).map(PathBuf::from);
    let wrapped =
        describe_call(&env, arguments).and_then(|call| runners::wrap(name.to_str()?, &call));
    let ran = match results.zip(wrapped) {
        Some((results, wrapped)) => run(path, env, wrapped, &results),
        None => Err(relay::replace_process(path, arguments)),
    };
    ran.unwrap_or_else(|error| {
        let message = format!("orc: cannot run `{}`: {error}\n", path.display());
        relay::print(Stream::Stderr, message.as_bytes());
        CANNOT_RUN
    })
}

/// Returns `None` if an argument is not text.
fn describe_call(env: &Env, arguments: &[OsString]) -> Option<Call> {
    let arguments = arguments
        .iter()
        .map(|argument| argument.clone().into_string().ok());
    Some(Call {
        arguments: arguments.collect::<Option<_>>()?,
        keeps_going: env.contains_key(OsStr::new(KEEP_GOING_VARIABLE)),
        only: selected_tests(env).unwrap_or_default(),
    })
}

fn selected_tests(env: &Env) -> Option<Vec<TestId>> {
    let path = env.get(OsStr::new(ONLY_VARIABLE))?;
    serde_json::from_slice(&files::read(path.as_ref()).ok()??).ok()
}

fn run(path: &OsString, env: Env, wrapped: Wrapped, results: &Path) -> io::Result<i32> {
    let mut program = Program::new([path], ".", &env);
    program
        .argv
        .extend(wrapped.arguments.iter().map(OsString::from));
    for (name, value) in wrapped.variables {
        program.set(name, value);
    }
    // If the results cannot be written, the tests are not counted, but they still have to run.
    let file = results.join(format!(
        "{}-{}{}",
        wrapped.name,
        ulid::Ulid::generate(),
        events::SUFFIX
    ));
    let _ = files::write(&file, events::encode_beginning());

    let mut output = wrapped.output;
    let has_one_stream = relay::has_one_output_stream();
    let code = relay::run_filtered(&program, &mut |stream, bytes| {
        let source = match stream {
            _ if has_one_stream => Source::Both,
            Stream::Stderr => Source::Stderr,
            _ => Source::Stdout,
        };
        output.read(source, bytes)
    })?;
    let (rest, runs) = output.finish(&EndedProgram { program, code });
    relay::print(Stream::Stdout, &rest);
    let _ = match events::encode(runs) {
        Some(text) => files::write(&file, text),
        None => files::remove(&file),
    };
    Ok(code)
}

struct EndedProgram {
    program: Program,
    code: i32,
}

impl Ended for EndedProgram {
    fn has_succeeded(&self) -> bool {
        self.code == 0
    }

    fn ask(&self, arguments: &[&str]) -> String {
        let mut program = self.program.clone();
        program.argv.truncate(1);
        program.argv.extend(arguments.iter().map(OsString::from));
        let output = program.output(Input::None).unwrap_or_default();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn read_files(&self, folder: &str, suffix: &str) -> Vec<String> {
        let mut paths = files::children(folder.as_ref());
        paths.retain(|path| path.to_string_lossy().ends_with(suffix) && path.is_file());
        let contents = paths.iter().filter_map(|path| files::read(path).ok()?);
        contents
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .collect()
    }
}
