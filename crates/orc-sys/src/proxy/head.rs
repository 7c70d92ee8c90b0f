//! Reads the head of an HTTP message from a socket.

use std::io::{self, ErrorKind, Read};
use std::net::TcpStream;

const MAX_HEAD_SIZE: usize = 64 << 10;

pub(super) const MAX_HEADERS: usize = 256;

/// Reads up to and including the empty line that ends a head. It leaves all that follows in the
/// socket, so that the rest can be relayed without a buffer.
pub(super) fn read_head(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let mut buffer = [0; 4096];
    loop {
        let available = match stream.peek(&mut buffer) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        let earlier = head.len();
        for byte in &buffer[..available] {
            head.push(*byte);
            if is_complete(&head) {
                break;
            }
        }
        stream.read_exact(&mut buffer[..head.len() - earlier])?;
        // A client that speaks TLS or SOCKS would wait for an answer, and never send an empty line.
        if !head[0].is_ascii_alphabetic() {
            return Err(invalid("the message is not HTTP"));
        }
        if is_complete(&head) {
            return Ok(head);
        }
        if head.len() > MAX_HEAD_SIZE {
            return Err(invalid("the headers are too large"));
        }
    }
}

fn is_complete(head: &[u8]) -> bool {
    head.ends_with(b"\n\r\n") || head.ends_with(b"\n\n")
}

pub(super) fn invalid(reason: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.to_string())
}
