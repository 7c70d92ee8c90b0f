//! Reads the INI files of tox and setuptools.

/// Returns the keys of one section of an INI file, each with the lines of its value.
pub(super) fn ini_section(text: &str, name: &str) -> Vec<(String, Vec<String>)> {
    let header = format!("[{name}]");
    let mut entries: Vec<(String, Vec<String>)> = Vec::new();
    let mut header_indent = None;
    for line in text.replace("\\\n", " ").lines() {
        let content = line.split(" #").next().unwrap_or_default().trim();
        let indent = line.len() - line.trim_start().len();
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if content.starts_with('[') && content.ends_with(']') {
            header_indent = (content == header).then_some(indent);
        } else if header_indent.is_some_and(|start| indent > start) {
            if let Some((_, lines)) = entries.last_mut() {
                lines.push(content.to_owned());
            }
        } else if header_indent.is_some()
            && let Some((key, value)) = content.split_once('=')
        {
            let first_line = (!value.trim().is_empty()).then(|| value.trim().to_owned());
            entries.push((key.trim().to_owned(), Vec::from_iter(first_line)));
        }
    }
    entries
}
