//! Removes terminal escape sequences from a stream.

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;

/// The state of a parser for escape sequences.
///
/// Unlike a full terminal parser, it copies the text between sequences in bulk and leaves its bytes
/// alone.
#[derive(Clone, Copy, Default)]
pub(super) enum EscapeStripper {
    #[default]
    Text,
    /// After `ESC`.
    Escape,
    /// Inside a control sequence, such as a colour, which begins with `ESC [`.
    Control,
    /// Inside an operating system command, such as a window title, which begins with `ESC ]`.
    Command,
}

impl EscapeStripper {
    /// Appends `bytes` to `out` without their escape sequences. A sequence may span calls.
    pub(super) fn strip(&mut self, mut bytes: &[u8], out: &mut Vec<u8>) {
        loop {
            if let Self::Text = self {
                let (text, rest) =
                    bytes.split_at(memchr::memchr(ESC, bytes).unwrap_or(bytes.len()));
                out.extend_from_slice(text);
                bytes = rest;
            }
            let Some(&byte) = bytes.split_off_first() else {
                return;
            };
            *self = match self.after(byte) {
                Some(state) => state,
                // The sequence was cut short, and must not swallow the text that follows it.
                None => {
                    out.push(byte);
                    Self::Text
                }
            };
        }
    }

    /// Returns the state after `byte`, or `None` if that byte cannot be part of the sequence.
    ///
    /// The ranges are those of ECMA-48: a sequence has any number of parameter and intermediate
    /// bytes, and then one final byte.
    fn after(self, byte: u8) -> Option<Self> {
        match (self, byte) {
            (_, ESC) => Some(Self::Escape),

            (Self::Escape, b'[') => Some(Self::Control),
            (Self::Escape, b']') => Some(Self::Command),
            (Self::Escape, 0x20..=0x2f) => Some(Self::Escape),
            (Self::Escape, 0x30..=0x7e) => Some(Self::Text),

            (Self::Control, 0x20..=0x3f) => Some(Self::Control),
            (Self::Control, 0x40..=0x7e) => Some(Self::Text),

            (Self::Command, BEL) => Some(Self::Text),
            (Self::Command, b'\n') => None,
            (Self::Command, _) => Some(Self::Command),

            _ => None,
        }
    }
}
