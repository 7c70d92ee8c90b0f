//! Compares file names as a volume that ignores case does, which is the default on macOS.

use unicode_normalization::UnicodeNormalization;

/// Returns `text` in a form that is the same for all names which such a volume takes for one file.
///
/// Going through the upper case also joins letters such as `ſ` and `s`.
pub fn fold(text: &str) -> String {
    let visible = text.chars().filter(|c| !is_ignored_by_hfs(*c));
    let upper_case = visible.nfd().flat_map(char::to_uppercase);
    upper_case.flat_map(char::to_lowercase).nfc().collect()
}

/// Tells whether HFS+ skips `c` when it compares names. These characters have no width.
fn is_ignored_by_hfs(c: char) -> bool {
    matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}
