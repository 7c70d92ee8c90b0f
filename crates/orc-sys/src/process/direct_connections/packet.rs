//! Reads the packet that opens a TCP connection over IPv4, and builds the packets that answer it.

use std::net::{Ipv4Addr, SocketAddrV4};

use libc::{
    BPF_ABS, BPF_B, BPF_IND, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_LDX, BPF_MSH, BPF_RET, BPF_W,
};
use socket2::SockFilter;

const HEADER_SIZE: usize = 20;
const TCP: u8 = 6;

/// The offsets in the header of IP, and then those in the header of TCP.
const TIME_TO_LIVE: usize = 8;
const SOURCE: usize = 12;
const DESTINATION: usize = 16;
const FLAGS: usize = 13;
const CHECKSUM: usize = 16;

const SYN: u8 = 0x02;
const RST: u8 = 0x04;
const ACK: u8 = 0x10;

/// The time to live of orc's own packets, by which it knows them when they come back.
const OWN_TIME_TO_LIVE: u8 = 1;

/// Lets the kernel pass on only the packets that open a connection to another address than
/// 127.0.0.1, so that a job's other traffic never wakes orc. Each jump leads to the last step.
pub const SYN_FILTER: [SockFilter; 8] = [
    step(BPF_LD | BPF_W | BPF_ABS, 0, 0, DESTINATION as u32),
    step(BPF_JMP | BPF_JEQ, 5, 0, Ipv4Addr::LOCALHOST.to_bits()),
    step(BPF_LDX | BPF_B | BPF_MSH, 0, 0, 0),
    step(BPF_LD | BPF_B | BPF_IND, 0, 0, FLAGS as u32),
    step(BPF_JMP | BPF_JSET, 2, 0, ACK as u32),
    step(BPF_JMP | BPF_JSET, 0, 1, SYN as u32),
    step(BPF_RET, 0, 0, u32::MAX),
    step(BPF_RET, 0, 0, 0),
];

const fn step(code: u32, skip_if_true: u8, skip_if_false: u8, operand: u32) -> SockFilter {
    SockFilter::new(code as u16, skip_if_true, skip_if_false, operand)
}

/// A job's request to open a connection.
pub struct Syn<'a> {
    pub from: SocketAddrV4,
    pub to: SocketAddrV4,
    sequence: u32,
    /// The packet without the header of IP.
    segment: &'a [u8],
}

impl<'a> Syn<'a> {
    /// Reads a packet that has passed [`SYN_FILTER`]. Returns `None` if orc has sent it itself.
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let header_size = usize::from(packet.first()? & 0x0f) * 4;
        let segment = packet.get(header_size..)?;
        if segment.len() < HEADER_SIZE || packet[TIME_TO_LIVE] == OWN_TIME_TO_LIVE {
            return None;
        }
        let address = |address_offset, port_offset| {
            let address = Ipv4Addr::from(bytes_at::<4>(packet, address_offset)?);
            Some(SocketAddrV4::new(
                address,
                u16::from_be_bytes(bytes_at(segment, port_offset)?),
            ))
        };
        Some(Self {
            from: address(SOURCE, 0)?,
            to: address(DESTINATION, 2)?,
            sequence: u32::from_be_bytes(bytes_at(segment, 4)?),
            segment,
        })
    }

    /// Returns the same request once more. The job would repeat it only after a second.
    pub fn repeat(&self) -> Vec<u8> {
        packet(*self.from.ip(), *self.to.ip(), self.segment.to_vec())
    }

    /// Returns the answer that refuses the connection.
    pub fn reset(&self) -> Vec<u8> {
        let mut segment = Vec::new();
        segment.extend(self.to.port().to_be_bytes());
        segment.extend(self.from.port().to_be_bytes());
        segment.extend([0; 4]);
        segment.extend(self.sequence.wrapping_add(1).to_be_bytes());
        // The header is five words long.
        segment.extend([5 << 4, RST | ACK]);
        segment.resize(HEADER_SIZE, 0);
        packet(*self.to.ip(), *self.from.ip(), segment)
    }
}

fn bytes_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// Wraps a `segment` of TCP in a packet. The kernel fills in that packet's length and checksum.
fn packet(from: Ipv4Addr, to: Ipv4Addr, mut segment: Vec<u8>) -> Vec<u8> {
    let addresses = [from.octets(), to.octets()].concat();
    let length = (segment.len() as u16).to_be_bytes();
    segment[CHECKSUM..CHECKSUM + 2].fill(0);
    let sum = checksum(&[&addresses[..], &[0, TCP], &length, &segment].concat());
    segment[CHECKSUM..CHECKSUM + 2].copy_from_slice(&sum.to_be_bytes());
    // The first byte says that this is version 4, with a header of five words.
    let start = [0x45, 0, 0, 0, 0, 0, 0, 0, OWN_TIME_TO_LIVE, TCP, 0, 0];
    [&start[..], &addresses, &segment].concat()
}

/// Returns the checksum of RFC 1071.
fn checksum(bytes: &[u8]) -> u16 {
    let word = |pair: &[u8]| u32::from(pair[0]) << 8 | u32::from(*pair.get(1).unwrap_or(&0));
    let mut sum: u32 = bytes.chunks(2).map(word).sum();
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    !(sum as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_packet_and_one_of_orcs_own_are_ignored() {
        let mut sent = packet(
            Ipv4Addr::LOCALHOST,
            Ipv4Addr::new(127, 0, 0, 2),
            vec![1; 21],
        );
        assert!(Syn::parse(&sent).is_none());
        sent[TIME_TO_LIVE] = 64;
        assert_eq!(Syn::parse(&sent).unwrap().to.to_string(), "127.0.0.2:257");
        for length in 0..2 * HEADER_SIZE {
            assert!(Syn::parse(&sent[..length]).is_none(), "{length}");
        }
    }
}
