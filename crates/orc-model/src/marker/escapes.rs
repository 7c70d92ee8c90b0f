//! Removes terminal escape sequences from a stream.

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;

/// The state of a parser for escape sequences.
///
/// Unlike a full terminal parser, it copies the text between sequences in bulk and leaves its bytes
/// alone.
#[derive(Clone, Copy, Default)]
pub(super) enum Stripper {
    #[default]
    Text,
    /// After `ESC`.
    Escape,
    /// Inside a control sequence, such as a colour, which begins with `ESC [`.
    Control,
    /// Inside an operating system command, such as a window title, which begins with `ESC ]`.
    Command,
}

impl Stripper {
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
            *self = match (*self, byte) {
                (_, ESC) => Self::Escape,
                (Self::Escape, b'[') | (Self::Control, 0x20..=0x3f) => Self::Control,
                (Self::Escape, b']') => Self::Command,
                (Self::Escape, 0x20..=0x2f) => Self::Escape,
                (Self::Escape | Self::Control, 0x30..=0x7e) | (Self::Command, BEL) => Self::Text,
                (Self::Command, _) if byte != b'\n' => Self::Command,
                // A sequence that is cut short must not swallow what follows.
                _ => {
                    out.push(byte);
                    Self::Text
                }
            };
        }
    }
}
