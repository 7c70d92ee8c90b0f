//! Passes Ctrl-Z and `fg` on to the jobs that are to stop with orc.
//!
//! Each job has a session of its own, so the terminal's signal reaches only orc. orc asks the
//! supervisors over their control sockets, where requests keep their order, and then stops itself.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Once, Weak};

use parking_lot::Mutex;
use signal_hook::consts::SIGTSTP;
use signal_hook::iterator::Signals;

/// The bytes on a supervisor's stdin that make it stop its job's processes, and continue them.
pub(super) const SUSPEND: u8 = b's';
pub(super) const CONTINUE: u8 = b'c';

/// The control sockets of the jobs that stop with orc.
static JOBS: Mutex<Vec<Weak<UnixStream>>> = Mutex::new(Vec::new());

/// Makes a job stop and continue with orc, until this is dropped.
pub(super) struct Registration {
    _control: Arc<UnixStream>,
}

/// Calls `start`, which lets the supervisor behind `control` start its job, and registers that job.
/// Ctrl-Z takes effect before both or after both.
pub(super) fn register(control: &UnixStream, start: impl FnOnce()) -> io::Result<Registration> {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(handle_ctrl_z);

    let control = Arc::new(control.try_clone()?);
    let mut jobs = JOBS.lock();
    start();
    jobs.retain(|job| job.strong_count() > 0);
    jobs.push(Arc::downgrade(&control));
    Ok(Registration { _control: control })
}

/// Starts the thread that answers `SIGTSTP`. If that fails, the signal stops orc alone.
fn handle_ctrl_z() {
    let Ok(mut signals) = Signals::new([SIGTSTP]) else {
        return;
    };
    std::thread::spawn(move || {
        for _ in signals.forever() {
            let jobs = JOBS.lock();
            tell_all(&jobs, SUSPEND);
            stop_until_continued();
            tell_all(&jobs, CONTINUE);
        }
    });
}

fn tell_all(jobs: &[Weak<UnixStream>], request: u8) {
    for control in jobs.iter().filter_map(Weak::upgrade) {
        // This fails only for a job that is ending anyway.
        let _ = (&*control).write_all(&[request]);
    }
}

/// Stops this process as `SIGTSTP` does without a handler, and returns once it is continued.
///
/// `SIGSTOP` would be simpler. But the kernel discards `SIGTSTP` where no shell could continue the
/// process, as under `ssh -t`, and `SIGSTOP` would leave orc stopped there for good.
#[allow(unsafe_code)]
fn stop_until_continued() {
    // SAFETY: All zeroes are a valid `sigaction`, and both pointers are to live local values. The
    // handler that is put back is the one that the kernel has just returned.
    unsafe {
        let mut default: libc::sigaction = std::mem::zeroed();
        default.sa_sigaction = libc::SIG_DFL;
        let mut handler: libc::sigaction = std::mem::zeroed();
        if libc::sigaction(SIGTSTP, &raw const default, &raw mut handler) == 0 {
            libc::raise(SIGTSTP);
            libc::sigaction(SIGTSTP, &raw const handler, std::ptr::null_mut());
        }
    }
}
