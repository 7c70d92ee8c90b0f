//! Decodes the arguments and variables of a process, as macOS's `KERN_PROCARGS2` gives them.

/// Returns the arguments and the variables, each followed by a NUL.
///
/// `data` holds the number of arguments, the program's path, padding, the arguments and then the
/// variables, which end at an empty string.
pub fn decode(data: &[u8]) -> Option<(&[u8], &[u8])> {
    let (count, rest) = data.split_first_chunk()?;
    let count = u32::from_ne_bytes(*count) as usize;
    let after_path = &rest[rest.iter().position(|byte| *byte == 0)?..];
    let strings = &after_path[after_path.iter().position(|byte| *byte != 0)?..];

    let mut items = strings.split_inclusive(|byte| *byte == 0);
    let arguments_length = items.by_ref().take(count).map(<[u8]>::len).sum();
    let variables_length = items.take_while(|it| *it != b"\0").map(<[u8]>::len).sum();
    let (arguments, rest) = strings.split_at(arguments_length);
    Some((arguments, &rest[..variables_length]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_argument_does_not_end_the_list() {
        let strings = b"/usr/bin/git\0\0\0\0git\0\0switch\0A=1\0B=2\0\0other\0";
        let data = [&3_u32.to_ne_bytes()[..], strings].concat();
        let (arguments, variables) = decode(&data).unwrap();
        assert_eq!(arguments, b"git\0\0switch\0");
        assert_eq!(variables, b"A=1\0B=2\0");
        assert_eq!(decode(&data[..8]), None);
    }
}
