//! Picks the logins for certain hosts out of a `.netrc`.

/// Returns the entries of the `.netrc` in `text` that are for one of `hosts`. It leaves out the
/// `default` entry, which any host would be sent.
pub fn netrc_for_hosts(text: &str, hosts: &[&str]) -> String {
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let mut words = lines.flat_map(words_of);
    let mut kept = String::new();
    let mut is_wanted = false;
    while let Some(keyword) = words.next() {
        match keyword {
            "machine" => {
                let machine = words.next().unwrap_or_default();
                let without_port = machine.split(':').next().unwrap_or(machine);
                is_wanted = hosts
                    .iter()
                    .any(|host| host.eq_ignore_ascii_case(without_port));
                if is_wanted {
                    kept.push_str(&format!("machine {machine}\n"));
                }
            }
            "login" | "password" | "account" => {
                let value = words.next().unwrap_or_default();
                if is_wanted {
                    kept.push_str(&format!("{keyword} {value}\n"));
                }
            }
            "default" | "macdef" => is_wanted = false,
            _ => {}
        }
    }
    kept
}

/// Splits a line at the spaces that are not between quotes.
fn words_of(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = line.trim();
    while !rest.is_empty() {
        let closing_quote = rest.strip_prefix('"').and_then(|inner| inner.find('"'));
        let from = closing_quote.map_or(0, |at| at + 1);
        let end = rest[from..]
            .char_indices()
            .skip(1)
            .find(|(_, letter)| letter.is_whitespace());
        let (word, after) = rest.split_at(end.map_or(rest.len(), |(at, _)| from + at));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_hosts_keep_their_logins() {
        let text = "machine a.test login me password \"x y\"\nmachine b.test\n password z\ndefault password d";
        assert_eq!(
            netrc_for_hosts(text, &["a.test"]),
            "machine a.test\nlogin me\npassword \"x y\"\n"
        );
    }
}
