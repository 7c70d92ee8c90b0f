//! Copies bytes between two connections.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;

const BUFFER_SIZE: usize = 64 << 10;

/// Copies both ways until both sides have finished sending, or one of them fails. It blocks.
pub fn relay(a: TcpStream, b: TcpStream) {
    for stream in [&a, &b] {
        let _ = stream.set_nonblocking(false);
        let _ = stream.set_nodelay(true);
    }
    relay_between(&a, &b);
}

pub(super) fn relay_between(a: &TcpStream, b: &TcpStream) {
    thread::scope(|scope| {
        let other_way = thread::Builder::new().spawn_scoped(scope, || copy_to_end(a, b));
        if other_way.is_ok() {
            copy_to_end(b, a);
        }
    });
}

/// Copies all that `from` sends, and then tells `to` that no more will come. The other direction
/// stays open, unless this one has failed.
pub(super) fn copy_to_end(from: &TcpStream, to: &TcpStream) {
    // Only `to` is shut down, as `from` may be waiting for what `to` sent before it hung up.
    let _ = match copy(from, to) {
        Ok(()) => to.shutdown(Shutdown::Write),
        Err(_) => to.shutdown(Shutdown::Both),
    };
}

fn copy(mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_SIZE];
    loop {
        let count = match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        to.write_all(&buffer[..count])?;
        // A full buffer marks a large transfer, which is worth the two descriptors of a pipe.
        #[cfg(target_os = "linux")]
        if count == BUFFER_SIZE
            && let Ok(pipe) = io::pipe()
        {
            return splice_to_end(from, to, pipe);
        }
    }
}

/// Moves the rest of `from` to `to` through a pipe, so that the bytes stay in the kernel.
#[cfg(target_os = "linux")]
fn splice_to_end(
    from: &TcpStream,
    to: &TcpStream,
    (reader, writer): (io::PipeReader, io::PipeWriter),
) -> io::Result<()> {
    use rustix::io::retry_on_intr;
    use rustix::pipe::{SpliceFlags, fcntl_setpipe_size, splice};

    const PIPE_SIZE: usize = 256 << 10;
    // A pipe of the default size is only slower.
    let _ = fcntl_setpipe_size(&writer, PIPE_SIZE);
    let flags = SpliceFlags::empty();
    loop {
        let mut pending = retry_on_intr(|| splice(from, None, &writer, None, PIPE_SIZE, flags))?;
        if pending == 0 {
            return Ok(());
        }
        while pending > 0 {
            pending -= retry_on_intr(|| splice(&reader, None, to, None, pending, flags))?;
        }
    }
}
