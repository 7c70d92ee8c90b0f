//! Times commands in alternation, so that a slow moment of the machine affects all of them.

use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// The peak memory of the command's largest process.
    pub megabytes: f64,
}

/// Runs the command and returns its time and memory. Panics unless it succeeds.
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

/// How often to run each command.
#[derive(Clone, Copy)]
pub struct Rounds {
    /// The first rounds, which do not count.
    pub warm_up: usize,
    pub measured: usize,
}

/// Runs a command once, given the number of the round.
pub type Contender<'a> = &'a dyn Fn(usize) -> Cost;

/// Returns the median cost of each contender, in the order given.
pub fn medians(rounds: Rounds, contenders: &[Contender]) -> Vec<Cost> {
    let mut samples = vec![Vec::new(); contenders.len()];
    for round in 0..rounds.warm_up + rounds.measured {
        for (index, contender) in contenders.iter().enumerate() {
            let cost = contender(round);
            if round >= rounds.warm_up {
                samples[index].push(cost);
            }
        }
    }
    samples.iter().map(|costs| median_cost(costs)).collect()
}

/// Returns the median costs of two contenders.
pub fn compare(rounds: Rounds, first: Contender, second: Contender) -> (Cost, Cost) {
    let costs = medians(rounds, &[first, second]);
    (costs[0], costs[1])
}

fn median_cost(costs: &[Cost]) -> Cost {
    Cost {
        seconds: median(costs.iter().map(|cost| cost.seconds).collect()),
        megabytes: median(costs.iter().map(|cost| cost.megabytes).collect()),
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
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
