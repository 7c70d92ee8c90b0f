//! Passes messages and open files from a supervisor to orc, over the socket that is the supervisor's stdin.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use orc_model::sandbox::{Connection, Endpoint};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

/// Each message is JSON, padded with spaces to this size, so that one read returns one message.
const MESSAGE_SIZE: usize = 256;

/// Says what a supervisor passes to orc.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Handover {
    /// The listener that the job takes for its HTTP proxy.
    Proxy,
    /// A listener in the job's network that stands for this port of the machine's loopback.
    LocalPort(u16),
    /// A connection that the job has made to this allowed address, without asking the proxy.
    Direct(Endpoint),
    /// No file, but an attempt to connect that the supervisor has allowed or refused itself.
    Tried(Connection),
    /// The socket over which orc gets what it needs to serve direct connections in a job's network.
    #[cfg(target_os = "linux")]
    Interceptor,
}

/// Passes `file` to orc. Only a supervisor may call this.
pub(super) fn hand_over(what: Handover, file: impl AsFd) -> io::Result<()> {
    let message = format!("{:MESSAGE_SIZE$}", serde_json::to_string(&what)?);
    send_file(io::stdin(), message.as_bytes(), file.as_fd())
}

/// Sends orc a message that has no file. Only a supervisor may call this.
#[cfg(target_os = "linux")]
pub(super) fn tell(what: Handover) -> io::Result<()> {
    let message = format!("{:MESSAGE_SIZE$}", serde_json::to_string(&what)?);
    retry_on_intr(|| rustix::io::write(io::stdin(), message.as_bytes()))?;
    Ok(())
}

/// Receives what a supervisor has handed over. Returns `None` once it has closed its end.
pub(super) fn receive(control: impl AsFd) -> Option<(Handover, Option<OwnedFd>)> {
    let mut message = [b' '; MESSAGE_SIZE];
    let file = receive_message(control, &mut message).ok()?;
    Some((serde_json::from_slice(&message).ok()?, file))
}

/// Sends `message`, which must not be empty, together with `file` over a unix socket.
pub(crate) fn send_file(socket: impl AsFd, message: &[u8], file: BorrowedFd) -> io::Result<()> {
    let files = [file];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&files));
    let message = [IoSlice::new(message)];
    retry_on_intr(|| sendmsg(&socket, &message, &mut attached, SendFlags::empty()))?;
    Ok(())
}

/// Receives what [`send_file`] has sent. It fails if the other end has closed instead.
pub(crate) fn receive_file(socket: impl AsFd, message: &mut [u8]) -> io::Result<OwnedFd> {
    receive_message(socket, message)?.ok_or(io::ErrorKind::UnexpectedEof.into())
}

/// Reads into `message`, and returns the file that came with it, if any did.
fn receive_message(socket: impl AsFd, message: &mut [u8]) -> io::Result<Option<OwnedFd>> {
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let mut message = [IoSliceMut::new(message)];
    retry_on_intr(|| recvmsg(&socket, &mut message, &mut attached, flags))?;
    if let Some(RecvAncillaryMessage::ScmRights(mut files)) = attached.drain().next()
        && let Some(file) = files.next()
    {
        #[cfg(not(target_os = "linux"))]
        rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::CLOEXEC)?;
        return Ok(Some(file));
    }
    Ok(None)
}
