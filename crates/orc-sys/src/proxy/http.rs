//! Reads a client's request to the proxy, and answers it with a tunnel, a response or an error.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use orc_model::sandbox::Endpoint;

use super::ConnectError;
use super::connector::Connector;
use super::head::{MAX_HEADERS, invalid, read_head};
use super::plain_http::PlainRequest;
use super::relay::relay_between;
use super::sockets::Sockets;

/// How long a client may stay silent before its request is complete.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// How long, and for how many bytes, a client may go on sending after an error.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_DISCARDED: u64 = 16 << 20;

enum Request {
    Connect(Endpoint),
    Plain(PlainRequest),
}

/// Serves one request. The connection is never reused, so each request is checked.
pub(super) fn serve(
    mut client: &TcpStream,
    connector: &Connector,
    sockets: &Sockets,
) -> io::Result<()> {
    client.set_read_timeout(Some(REQUEST_TIMEOUT))?;
    let request = match read_request(client) {
        Ok(request) => request,
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            let message = format!("orc's proxy cannot read the request: {error}");
            return respond_with_error(client, 400, &message);
        }
        Err(error) => return Err(error),
    };
    client.set_read_timeout(None)?;
    match request {
        Request::Connect(to) => {
            let server = match connector.connect_for_tunnel(&to) {
                Ok(server) => sockets.track(server)?,
                Err(error) => return report(client, &error),
            };
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
            relay_between(client, &server);
            Ok(())
        }
        Request::Plain(request) => {
            let (server, upstream) = match connector.connect_for_http(&request.endpoint) {
                Ok(connected) => connected,
                Err(error) => return report(client, &error),
            };
            request.exchange(client, &*sockets.track(server)?, upstream.as_ref())
        }
    }
}

fn read_request(client: &TcpStream) -> io::Result<Request> {
    let head = read_head(client)?;
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).map_err(invalid)?;
    if request.method != Some("CONNECT") {
        return Ok(Request::Plain(PlainRequest::new(&request)?));
    }
    match Endpoint::of_authority(request.path.unwrap_or_default(), 443) {
        Some(endpoint) if endpoint.has_valid_host() => Ok(Request::Connect(endpoint)),
        _ => Err(invalid("`CONNECT` needs a host and a port")),
    }
}

fn report(client: &TcpStream, error: &ConnectError) -> io::Result<()> {
    let status = match error {
        ConnectError::Refused(_) => 403,
        ConnectError::Failed(..) => 502,
    };
    respond_with_error(client, status, &error.to_string())
}

/// Sends `message` as both reason and body, since most clients show only one of the two.
fn respond_with_error(mut client: &TcpStream, status: u16, message: &str) -> io::Result<()> {
    let message = message.replace(char::is_control, " ");
    let response = format!(
        "HTTP/1.1 {status} {message}\r\nContent-Type: text/plain; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{message}\n",
        message.len() + 1
    );
    client.write_all(response.as_bytes())?;
    client.shutdown(Shutdown::Write)?;
    // Closing a socket with unread data resets it, and the client would then lose the response.
    client.set_read_timeout(Some(DISCARD_TIMEOUT))?;
    io::copy(&mut client.take(MAX_DISCARDED), &mut io::sink())?;
    Ok(())
}
