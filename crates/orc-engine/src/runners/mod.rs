//! Chooses where attempts and checks run: on this machine, or as jobs on a Nomad cluster.

mod choice;
mod remote_checks;
mod remote_run;

pub use self::choice::{
    Runner, choose, for_repos, for_task, is_remote, nomad, orphaned_jobs, runs_here,
};
pub use self::remote_checks::{run_checks_on, run_trial_on};
pub use self::remote_run::RemoteRun;
pub use orc_exec::runner::nomad::Nomad;
