//! Reads macOS's processes through libproc. The layouts are in `<sys/proc_info.h>`.

#![allow(unsafe_code)]

use std::ffi::{OsStr, c_char, c_int};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::time::{Duration, SystemTime};

use rustix::process::Pid;

use super::{Status, procargs};

/// Room for the processes or files that appear between asking for their number and listing them.
const SPARE_ENTRIES: usize = 256;

/// `struct vnode_fdinfowithpath`, which the `libc` crate lacks.
mod file_info {
    pub const FLAVOR: i32 = 2;
    pub const SIZE: usize = 1200;
    pub const PATH_OFFSET: usize = 176;
}

/// `struct socket_fdinfo`, which the `libc` crate lacks.
mod socket_info {
    pub const FLAVOR: i32 = 3;
    pub const SIZE: usize = 792;
    pub const KIND_OFFSET: usize = 256;
    pub const LOCAL_PORT_OFFSET: usize = 268;
    pub const TCP_STATE_OFFSET: usize = 344;
    pub const KIND_TCP: i32 = 2;
    pub const STATE_LISTEN: i32 = 1;
}

/// A process, which may end at any time.
pub struct Process {
    pid: Pid,
}

impl Process {
    pub fn all() -> io::Result<Vec<Self>> {
        // SAFETY: Without a buffer, the call only counts.
        let count = unsafe { libc::proc_listallpids(null_mut(), 0) };
        let mut pids: Vec<c_int> = vec![0; count.max(0) as usize + SPARE_ENTRIES];
        let size = size_of_val(pids.as_slice()) as c_int;
        // SAFETY: The call writes at most `size` bytes.
        let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size) };
        if count <= 0 {
            return Err(io::Error::last_os_error());
        }
        pids.truncate(count as usize);
        let pids = pids.into_iter().filter_map(Pid::from_raw);
        Ok(pids.map(|pid| Self { pid }).collect())
    }

    pub fn current() -> Self {
        let pid = rustix::process::getpid();
        Self { pid }
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Returns `None` if the process is gone, or is another user's.
    pub fn status(&self) -> Option<Status> {
        // SAFETY: The struct holds only integers.
        let info: libc::proc_bsdinfo = unsafe { self.info(libc::PROC_PIDTBSDINFO) }.ok()?;
        let started = SystemTime::UNIX_EPOCH
            + Duration::from_secs(info.pbi_start_tvsec)
            + Duration::from_micros(info.pbi_start_tvusec);
        Some(Status {
            name: String::from_utf8_lossy(&until_nul(&info.pbi_comm)).into_owned(),
            has_ended: info.pbi_status == libc::SZOMB,
            age: started.elapsed().unwrap_or_default(),
        })
    }

    /// Returns its arguments, each followed by a NUL, or nothing if they cannot be read.
    pub fn command_line(&self) -> Vec<u8> {
        let data = self.procargs();
        procargs::decode(&data).unwrap_or_default().0.to_vec()
    }

    /// Returns the variables that it started with, in the form of the command line.
    pub fn environment(&self) -> Vec<u8> {
        let data = self.procargs();
        procargs::decode(&data).unwrap_or_default().1.to_vec()
    }

    /// Fails with `PermissionDenied` for a process of another user.
    pub fn cwd(&self) -> io::Result<PathBuf> {
        // SAFETY: The struct holds only integers.
        let info: libc::proc_vnodepathinfo = unsafe { self.info(libc::PROC_PIDVNODEPATHINFO) }?;
        let path = until_nul(info.pvi_cdir.vip_path.as_flattened());
        Ok(OsStr::from_bytes(&path).into())
    }

    pub fn has_open(&self, file: &Path) -> bool {
        let wanted = [file.as_os_str().as_bytes(), b"\0"].concat();
        self.open_files().iter().any(|open| {
            open.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32
                && self
                    .fd_info::<{ file_info::SIZE }>(open.proc_fd, file_info::FLAVOR)
                    .is_some_and(|info| info[file_info::PATH_OFFSET..].starts_with(&wanted))
        })
    }

    /// Returns the TCP ports on which it listens.
    pub fn listening_ports(&self) -> Vec<u16> {
        use socket_info::*;

        let mut ports = Vec::new();
        for open in self.open_files() {
            if open.proc_fdtype == libc::PROX_FDTYPE_SOCKET as u32
                && let Some(info) = self.fd_info::<SIZE>(open.proc_fd, FLAVOR)
                && info[KIND_OFFSET..].starts_with(&KIND_TCP.to_ne_bytes())
                && info[TCP_STATE_OFFSET..].starts_with(&STATE_LISTEN.to_ne_bytes())
            {
                let port = [info[LOCAL_PORT_OFFSET], info[LOCAL_PORT_OFFSET + 1]];
                ports.push(u16::from_be_bytes(port));
            }
        }
        ports
    }

    pub(in crate::process) fn open_files(&self) -> Vec<libc::proc_fdinfo> {
        const ENTRY_SIZE: usize = size_of::<libc::proc_fdinfo>();
        let (pid, flavor) = (self.pid.as_raw_pid(), libc::PROC_PIDLISTFDS);
        // SAFETY: Without a buffer, the call only returns the size that one needs.
        let size = unsafe { libc::proc_pidinfo(pid, flavor, 0, null_mut(), 0) };
        let empty = libc::proc_fdinfo {
            proc_fd: 0,
            proc_fdtype: 0,
        };
        let mut files = vec![empty; size.max(0) as usize / ENTRY_SIZE + SPARE_ENTRIES];
        let size = size_of_val(files.as_slice()) as c_int;
        // SAFETY: The call writes at most `size` bytes.
        let size = unsafe { libc::proc_pidinfo(pid, flavor, 0, files.as_mut_ptr().cast(), size) };
        files.truncate(size.max(0) as usize / ENTRY_SIZE);
        files
    }

    /// Returns the struct that `flavor` names.
    ///
    /// # Safety
    ///
    /// Any bytes must be a valid `T`.
    unsafe fn info<T>(&self, flavor: c_int) -> io::Result<T> {
        let size = size_of::<T>() as c_int;
        // SAFETY: The call writes at most `size` bytes, and the caller vouches for `T`.
        unsafe {
            let mut info: T = std::mem::zeroed();
            let buffer = (&raw mut info).cast();
            if libc::proc_pidinfo(self.pid.as_raw_pid(), flavor, 0, buffer, size) != size {
                return Err(io::Error::last_os_error());
            }
            Ok(info)
        }
    }

    fn fd_info<const SIZE: usize>(&self, fd: c_int, flavor: c_int) -> Option<[u8; SIZE]> {
        let mut info = [0; SIZE];
        let (pid, buffer) = (self.pid.as_raw_pid(), info.as_mut_ptr().cast());
        // SAFETY: The call writes at most `SIZE` bytes.
        let size = unsafe { libc::proc_pidfdinfo(pid, fd, flavor, buffer, SIZE as c_int) };
        (size > 0).then_some(info)
    }

    fn procargs(&self) -> Vec<u8> {
        let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, self.pid.as_raw_pid()];
        // With a buffer that is too small, the call returns the wrong end of the data.
        // SAFETY: The call takes no pointer.
        let mut size = unsafe { libc::sysconf(libc::_SC_ARG_MAX) }.max(0) as usize;
        let mut data = vec![0_u8; size];
        let buffer = data.as_mut_ptr().cast();
        // SAFETY: The name has three parts, and the call writes at most `size` bytes.
        let result =
            unsafe { libc::sysctl(name.as_mut_ptr(), 3, buffer, &mut size, null_mut(), 0) };
        data.truncate(if result == 0 { size } else { 0 });
        data
    }
}

fn until_nul(text: &[c_char]) -> Vec<u8> {
    let bytes = text.iter().map(|byte| *byte as u8);
    bytes.take_while(|byte| *byte != 0).collect()
}
