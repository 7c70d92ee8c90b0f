//! Times commands, by turns, so that a slow moment of the machine falls on all of them.

use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// The peak of its largest process.
    pub megabytes: f64,
}

/// Panics unless the command succeeds.
pub fn cost(command: &mut Command) -> Cost {
    let mut errors = tempfile::tempfile().unwrap();
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(errors.try_clone().unwrap());
    let start = Instant::now();
    let ended = command.spawn().unwrap().wait4().unwrap();
    let seconds = start.elapsed().as_secs_f64();
    if !ended.status.success() {
        std::io::Seek::rewind(&mut errors).unwrap();
        panic!(
            "{command:?} failed:\n{}",
            std::io::read_to_string(errors).unwrap()
        );
    }
    Cost {
        seconds,
        megabytes: ended.rusage.maxrss as f64 / 1e6,
    }
}

/// The median cost of each of `rivals` over `rounds`, after `warm_ups` that do not count. Each gets its round's number.
pub fn medians(warm_ups: usize, rounds: usize, rivals: &[&dyn Fn(usize) -> Cost]) -> Vec<Cost> {
    let mut costs = vec![Vec::new(); rivals.len()];
    for round in 0..warm_ups + rounds {
        rivals
            .iter()
            .zip(&mut costs)
            .for_each(|(rival, costs)| costs.push(rival(round)));
    }
    let median = |costs: &[Cost], part: fn(&Cost) -> f64| {
        let mut values: Vec<_> = costs[warm_ups..].iter().map(part).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    let of = |costs: &Vec<Cost>| Cost {
        seconds: median(costs, |c| c.seconds),
        megabytes: median(costs, |c| c.megabytes),
    };
    costs.iter().map(of).collect()
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.seconds {
            ..0.01 => write!(f, "{:.1} ms", self.seconds * 1e3),
            ..1.0 => write!(f, "{:.0} ms", self.seconds * 1e3),
            _ => write!(f, "{:.2} s", self.seconds),
        }
    }
}
