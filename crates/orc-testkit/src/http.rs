//! Sends the responses of the testkit's HTTP servers.

use std::io::{self, Read, Write};

use tiny_http::{Method, Request, Response};

/// Sends `response`, and has the client close the connection.
///
/// When several connections arrive at once, `tiny_http` may queue one until another has closed, so
/// a client that kept its connections alive would hang. The library drops a `Connection` header
/// that is set in the usual way.
pub(crate) fn respond_and_close(request: Request, response: Response<impl Read>) -> io::Result<()> {
    let mut printed = Vec::new();
    let version = request.http_version().clone();
    let omit_body = *request.method() == Method::Head;
    response.raw_print(&mut printed, version, request.headers(), omit_body, None)?;

    let newline = printed.iter().position(|byte| *byte == b'\n');
    let (status_line, rest) = printed.split_at(newline.expect("a status line") + 1);
    let mut writer = request.into_writer();
    writer.write_all(&[status_line, b"Connection: close\r\n", rest].concat())?;
    writer.flush()
}
