//! Reads a DNS query and builds its answer, in the format of RFC 1035.

use std::net::Ipv4Addr;

const HEADER_SIZE: usize = 12;
const MAX_LABEL_LENGTH: usize = 63;

const TYPE_A: u8 = 1;
const TYPE_AAAA: u8 = 28;
const CLASS_INTERNET: u8 = 1;

/// Marks a message as a response from a server that looks names up when it is asked to.
const RESPONSE_FLAGS: u16 = 0x8180;
const NO_SUCH_NAME: u16 = 3;

/// Refers to the name in the question, which follows the header.
const QUESTION_NAME: [u8; 2] = [0xc0, HEADER_SIZE as u8];

const SECONDS_TO_LIVE: u32 = 60;

pub struct Query {
    /// The name in lower case, without a final dot.
    pub name: String,
    id: [u8; 2],
    record_type: [u8; 2],
    /// The question as it was asked, which the answer repeats.
    question: Vec<u8>,
}

impl Query {
    /// Returns `None` unless `message` is an ordinary query with one question.
    pub fn parse(message: &[u8]) -> Option<Self> {
        let &[id_high, id_low, 0..8, _, 0, 1, ..] = message else {
            return None;
        };
        let mut labels = Vec::new();
        let mut offset = HEADER_SIZE;
        loop {
            let length = usize::from(*message.get(offset)?);
            offset += 1;
            match length {
                0 => break,
                1..=MAX_LABEL_LENGTH => labels.push(message.get(offset..offset + length)?),
                _ => return None,
            }
            offset += length;
        }
        Some(Self {
            name: String::from_utf8_lossy(&labels.join(&b'.')).to_ascii_lowercase(),
            id: [id_high, id_low],
            record_type: *message.get(offset..)?.first_chunk()?,
            question: message.get(HEADER_SIZE..offset + 4)?.to_vec(),
        })
    }

    pub fn asks_for_address(&self) -> bool {
        matches!(self.record_type, [0, TYPE_A | TYPE_AAAA])
    }

    /// Returns the answer that the name has only `address`, or with `None`, that it does not exist.
    pub fn answer(&self, address: Option<Ipv4Addr>) -> Vec<u8> {
        let flags = match address {
            Some(_) => RESPONSE_FLAGS,
            None => RESPONSE_FLAGS | NO_SUCH_NAME,
        };
        let record = address.filter(|_| self.record_type == [0, TYPE_A]);
        let mut answer = self.id.to_vec();
        answer.extend(flags.to_be_bytes());
        // These count the questions, the answers and the two other kinds of record.
        answer.extend([0, 1, 0, u8::from(record.is_some()), 0, 0, 0, 0]);
        answer.extend(&self.question);
        if let Some(address) = record {
            answer.extend(QUESTION_NAME);
            answer.extend([0, TYPE_A, 0, CLASS_INTERNET]);
            answer.extend(SECONDS_TO_LIVE.to_be_bytes());
            answer.extend(4_u16.to_be_bytes());
            answer.extend(address.octets());
        }
        answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"id\x01\x00\x00\x01\0\0\0\0\0\0\x02Db\x04test\0\x00\x01\x00\x01";

    #[test]
    fn a_query_is_answered_with_its_own_question() {
        let query = Query::parse(QUERY).unwrap();
        assert_eq!(query.name, "db.test");
        let found = query.answer(Some(Ipv4Addr::new(198, 18, 0, 1)));
        assert!(found.starts_with(b"id\x81\x80\x00\x01\x00\x01\0\0\0\0\x02Db"));
        assert!(found.ends_with(&[0, 4, 198, 18, 0, 1]));
        assert!(
            query
                .answer(None)
                .starts_with(b"id\x81\x83\x00\x01\x00\x00")
        );
    }

    #[test]
    fn a_cut_query_and_a_response_are_ignored() {
        for length in 0..QUERY.len() {
            assert!(Query::parse(&QUERY[..length]).is_none(), "{length}");
        }
        assert!(Query::parse(&Query::parse(QUERY).unwrap().answer(None)).is_none());
    }
}
