//! Passes one plain HTTP request on to a server, and its response back.
//!
//! Only that request and its body are passed on, and both sides are told to close the connection.
//! Anything more might be meant for another host, and the user's proxy would serve it unchecked.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use httparse::{Header, Status};
use orc_model::sandbox::Endpoint;

use super::head::{MAX_HEADERS, invalid, read_head};
use super::relay::copy_to_end;
use super::upstream::Upstream;

const BUFFER_SIZE: usize = 64 << 10;

/// The longest line with a chunk's size or a trailer.
const MAX_LINE_LENGTH: u64 = 8 << 10;

/// The headers that concern only one connection, and so are not passed on.
const CONNECTION_HEADERS: &[&str] = &[
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
];

pub(super) struct PlainRequest {
    pub endpoint: Endpoint,
    method: String,
    /// The host, and the port unless it is 80.
    authority: String,
    path: String,
    minor_version: u8,
    /// The lines of the headers that are passed on.
    headers: Vec<u8>,
    body: Body,
    wants_upgrade: bool,
}

#[derive(Clone, Copy)]
enum Body {
    Length(u64),
    Chunked,
}

impl PlainRequest {
    pub fn new(request: &httparse::Request) -> io::Result<Self> {
        let Some((endpoint, path)) = split_url(request.path.unwrap_or_default()) else {
            return Err(invalid("it needs a full `http://` URL, or `CONNECT`"));
        };
        let authority = endpoint.to_string();
        Ok(Self {
            endpoint,
            method: request.method.unwrap_or_default().into(),
            authority: authority.strip_suffix(":80").unwrap_or(&authority).into(),
            path,
            minor_version: request.version.unwrap_or_default(),
            // `Host` is written afresh, as a server may use it to choose between its sites.
            headers: header_lines(request.headers, &["host"]),
            body: Body::of(request.headers)?,
            wants_upgrade: !values(request.headers, "upgrade").is_empty(),
        })
    }

    /// Sends the request to `server`, and the response to `client`. With `upstream`, the server is
    /// that proxy of the user's.
    pub fn exchange(
        &self,
        client: &TcpStream,
        mut server: &TcpStream,
        upstream: Option<&Upstream>,
    ) -> io::Result<()> {
        server.write_all(&self.head(upstream))?;
        // The body is sent meanwhile, because a server may answer before it has read it.
        thread::scope(|scope| {
            let (upgraded, is_upgraded) = mpsc::channel();
            thread::Builder::new().spawn_scoped(scope, move || {
                self.pass_client_data(client, server, &is_upgraded);
            })?;
            let passed = self.pass_response(server, client, upgraded);
            if passed.is_err() {
                let _ = client.shutdown(Shutdown::Both);
                let _ = server.shutdown(Shutdown::Both);
            }
            passed
        })
    }

    fn head(&self, upstream: Option<&Upstream>) -> Vec<u8> {
        let (target, authorization) = match upstream {
            Some(upstream) => (
                format!("http://{}{}", self.authority, self.path),
                upstream.authorization_header(),
            ),
            None => (self.path.clone(), String::new()),
        };
        let connection = if self.wants_upgrade {
            "Upgrade"
        } else {
            "close"
        };
        let start = format!(
            "{} {target} HTTP/1.{}\r\nHost: {}\r\nConnection: {connection}\r\n{authorization}",
            self.method, self.minor_version, self.authority
        );
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }

    /// Passes the body on. What follows it is passed on only if the server has switched protocols.
    fn pass_client_data(
        &self,
        client: &TcpStream,
        mut server: &TcpStream,
        upgraded: &Receiver<()>,
    ) {
        let mut reader = BufReader::with_capacity(BUFFER_SIZE, client);
        if self.body.copy(&mut reader, &mut server).is_err() {
            let _ = server.shutdown(Shutdown::Write);
        } else if self.wants_upgrade && upgraded.recv().is_ok() {
            let _ = server.write_all(reader.buffer());
            copy_to_end(client, server);
            return;
        }
        let _ = match io::copy(&mut reader, &mut io::sink()) {
            Ok(_) => server.shutdown(Shutdown::Write),
            Err(_) => server.shutdown(Shutdown::Both),
        };
    }

    /// Passes the response back, and sends on `upgraded` if it switches protocols.
    fn pass_response(
        &self,
        server: &TcpStream,
        mut client: &TcpStream,
        upgraded: Sender<()>,
    ) -> io::Result<()> {
        loop {
            let head = read_head(server)?;
            let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let mut response = httparse::Response::new(&mut headers);
            httparse::ParserConfig::default()
                .allow_spaces_after_header_name_in_responses(true)
                .ignore_invalid_headers_in_responses(true)
                .parse_response(&mut response, &head)
                .map_err(invalid)?;
            match response.code.unwrap_or_default() {
                101 => {
                    client.write_all(&head)?;
                    let _ = upgraded.send(());
                    break;
                }
                100..200 => client.write_all(&head)?,
                _ => {
                    let status_line = head.split_inclusive(|byte| *byte == b'\n').next();
                    let lines = header_lines(response.headers, &[]);
                    let end = b"Connection: close\r\n\r\n";
                    client.write_all(&[status_line.unwrap_or_default(), &lines, end].concat())?;
                    break;
                }
            }
        }
        drop(upgraded);
        copy_to_end(server, client);
        Ok(())
    }
}

impl Body {
    /// Tells how a request's body ends. It fails if the server could see another end than orc does.
    fn of(headers: &[Header]) -> io::Result<Self> {
        let lengths = values(headers, "content-length");
        let encodings = values(headers, "transfer-encoding");
        match (lengths.as_slice(), encodings.as_slice()) {
            ([], []) => Ok(Self::Length(0)),
            ([length], []) if length.bytes().all(|byte| byte.is_ascii_digit()) => {
                length.parse().map(Self::Length).map_err(invalid)
            }
            ([], [encoding]) if encoding.eq_ignore_ascii_case("chunked") => Ok(Self::Chunked),
            _ => Err(invalid("the length of its body is ambiguous")),
        }
    }

    fn copy(self, from: &mut impl BufRead, to: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Length(length) => copy_exactly(from, to, length),
            Self::Chunked => copy_chunks(from, to),
        }
    }
}

fn copy_chunks(from: &mut impl BufRead, to: &mut impl Write) -> io::Result<()> {
    loop {
        let Ok(Status::Complete((_, size))) = httparse::parse_chunk_size(&read_line(from)?) else {
            return Err(invalid("a chunk has no size"));
        };
        to.write_all(format!("{size:x}\r\n").as_bytes())?;
        if size == 0 {
            break;
        }
        copy_exactly(from, to, size)?;
        if read_line(from)? != b"\r\n" {
            return Err(invalid("a chunk is longer than its size"));
        }
        to.write_all(b"\r\n")?;
    }
    // Trailers are dropped, as HTTP lets a proxy do.
    while read_line(from)? != b"\r\n" {}
    to.write_all(b"\r\n")
}

fn copy_exactly(from: &mut impl BufRead, to: &mut impl Write, length: u64) -> io::Result<()> {
    if io::copy(&mut from.take(length), to)? < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

fn read_line(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    from.take(MAX_LINE_LENGTH).read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\r\n") {
        return Err(invalid("a line of the body does not end"));
    }
    Ok(line)
}

/// Splits an `http://` URL into its endpoint and the path to ask that for.
fn split_url(url: &str) -> Option<(Endpoint, String)> {
    let (scheme, rest) = url.split_once("://")?;
    let endpoint = Endpoint::of_url(url).filter(Endpoint::has_valid_host)?;
    if !scheme.eq_ignore_ascii_case("http") && !scheme.eq_ignore_ascii_case("ws") {
        return None;
    }
    let path = &rest[rest.find(['/', '?', '#']).unwrap_or(rest.len())..];
    let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));
    Some((endpoint, path))
}

fn values(headers: &[Header], name: &str) -> Vec<String> {
    headers
        .iter()
        .filter(|header| header.name.eq_ignore_ascii_case(name))
        .map(|header| String::from_utf8_lossy(header.value).into_owned())
        .collect()
}

/// Formats `headers`, without those of the connection and those that `left_out` names.
fn header_lines(headers: &[Header], left_out: &[&str]) -> Vec<u8> {
    let mut lines = Vec::new();
    for header in headers {
        let name = header.name.to_ascii_lowercase();
        if !CONNECTION_HEADERS.contains(&name.as_str()) && !left_out.contains(&name.as_str()) {
            lines.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    lines
}
