//! Receives the system calls that wait for the supervisor, reads their arguments and answers them.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use libc::{c_int, c_long};
use rustix::io::Errno;

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`, which the `libc` crate lacks.
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// The descriptor on which the calls of one job arrive.
#[derive(Clone)]
pub struct Notifier(Arc<OwnedFd>);

impl Notifier {
    #[allow(unsafe_code)]
    pub(super) fn new(fd: OwnedFd) -> Self {
        // From Linux 6.6, this has the caller hand its CPU to the supervisor, which is faster.
        let request = libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS;
        // SAFETY: This request takes its argument by value.
        unsafe { libc::ioctl(fd.as_raw_fd(), request, SYNC_WAKE_UP) };
        Self(Arc::new(fd))
    }

    /// Returns the next call. Fails if a signal has interrupted it meanwhile.
    pub(super) fn receive(&self) -> io::Result<Call> {
        let mut notification = libc::seccomp_notif {
            id: 0,
            pid: 0,
            flags: 0,
            data: libc::seccomp_data {
                nr: 0,
                arch: 0,
                instruction_pointer: 0,
                args: [0; 6],
            },
        };
        self.ioctl(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification)?;
        Ok(Call {
            notifier: self.clone(),
            id: notification.id,
            thread: notification.pid,
            number: notification.data.nr.into(),
            arguments: notification.data.args,
        })
    }

    #[allow(unsafe_code)]
    fn ioctl<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<c_int> {
        loop {
            // SAFETY: Each use in this file passes the type that its request reads or writes.
            let result = unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *argument) };
            if result >= 0 {
                return Ok(result);
            }
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
    }
}

impl AsFd for Notifier {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// How a call that does not fail ends.
pub enum Answer {
    /// The supervisor has made the call, which returns this value.
    Return(c_int),
    /// The kernel makes the call. The job can change its arguments first, so this is only for
    /// calls that are safe with any arguments.
    Continue,
    /// Another thread answers.
    Later,
}

/// A system call that waits for its answer.
#[derive(Clone)]
pub struct Call {
    notifier: Notifier,
    id: u64,
    thread: u32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

impl Call {
    /// Returns an argument of the type `int`.
    pub fn int(&self, index: usize) -> c_int {
        self.arguments[index] as c_int
    }

    /// Returns the calling thread's folder under `/proc`.
    pub fn proc_folder(&self) -> PathBuf {
        format!("/proc/{}", self.thread).into()
    }

    /// Returns the path under `/proc` of one of the caller's descriptors.
    pub fn descriptor_path(&self, fd: RawFd) -> PathBuf {
        format!("/proc/{}/fd/{fd}", self.thread).into()
    }

    /// Returns a field of one of the files in the caller's folder under `/proc`.
    pub fn proc_field(&self, file: &str, name: &str) -> io::Result<String> {
        let text = std::fs::read(self.proc_folder().join(file))?;
        let text = String::from_utf8_lossy(&text);
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        Ok(value.ok_or(Errno::INVAL)?.trim().to_owned())
    }

    /// Copies `length` bytes from where the argument `index` points.
    pub fn read(&self, index: usize, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.open_memory()?
            .read_exact_at(&mut bytes, self.arguments[index])
            .map_err(|_| Errno::FAULT)?;
        Ok(bytes)
    }

    /// Copies the string to which the argument `index` points, if it is shorter than `limit`.
    pub fn read_string(&self, index: usize, limit: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; limit];
        // The read stops early where the caller's memory ends.
        let memory = self.open_memory().ok()?;
        let count = memory.read_at(&mut bytes, self.arguments[index]).ok()?;
        let length = bytes[..count].iter().position(|byte| *byte == 0)?;
        bytes.truncate(length);
        Some(bytes)
    }

    /// Writes `bytes` to where the argument `index` points.
    pub fn write(&self, index: usize, bytes: &[u8]) -> io::Result<()> {
        self.open_memory()?
            .write_all_at(bytes, self.arguments[index])
            .map_err(|_| Errno::FAULT.into())
    }

    fn open_memory(&self) -> io::Result<File> {
        let path = self.proc_folder().join("mem");
        let memory = File::options().read(true).write(true).open(path)?;
        // If the call still waits, the thread's id has not passed to another process.
        let mut id = self.id;
        self.notifier
            .ioctl(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id)?;
        Ok(memory)
    }

    /// Gives the caller a copy of `file`, and returns its number there.
    pub fn add_descriptor(&self, file: impl AsFd, closes_on_exec: bool) -> io::Result<RawFd> {
        self.send_descriptor(file.as_fd(), None, closes_on_exec)
    }

    /// Puts a copy of `file` in place of the caller's descriptor `fd`.
    pub fn replace_descriptor(
        &self,
        fd: RawFd,
        file: impl AsFd,
        closes_on_exec: bool,
    ) -> io::Result<()> {
        self.send_descriptor(file.as_fd(), Some(fd), closes_on_exec)?;
        Ok(())
    }

    fn send_descriptor(
        &self,
        file: BorrowedFd,
        replaced: Option<RawFd>,
        closes_on_exec: bool,
    ) -> io::Result<RawFd> {
        let mut request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: 0,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: 0,
        };
        if let Some(fd) = replaced {
            request.flags = libc::SECCOMP_ADDFD_FLAG_SETFD as u32;
            request.newfd = fd as u32;
        }
        if closes_on_exec {
            request.newfd_flags = libc::O_CLOEXEC as u32;
        }
        self.notifier
            .ioctl(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request)
    }

    /// Lets the caller go on.
    pub fn answer(&self, result: io::Result<Answer>) {
        let mut response = libc::seccomp_notif_resp {
            id: self.id,
            val: 0,
            error: 0,
            flags: 0,
        };
        match result {
            Ok(Answer::Return(value)) => response.val = value.into(),
            Ok(Answer::Continue) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(Answer::Later) => return,
            Err(error) => response.error = -error.raw_os_error().unwrap_or(libc::EINVAL),
        }
        // This fails only if the caller has been killed.
        let _ = self
            .notifier
            .ioctl(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }
}
