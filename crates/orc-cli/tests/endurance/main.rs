//! What orc survives: being killed, a full disk, a crowd, and a night alone. `docs/testing.md` has
//! the long forms.

#![cfg(target_os = "linux")]
#![allow(clippy::disallowed_methods)]

mod crashes;
mod crowd;
mod dice;
mod full_disk;
mod kills;
mod night;
mod steps;
mod world;

/// A number from the environment, which makes a test longer or repeats one.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} is not a number"))
    })
}

/// Adds what was being tried to the output of a test that fails.
struct Case(String);

impl Drop for Case {
    #[allow(clippy::print_stderr)]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the case: {}", self.0);
        }
    }
}
