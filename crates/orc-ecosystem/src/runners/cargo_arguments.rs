//! Takes a `cargo` command line apart, for the runners that are its subcommands.

/// These options of cargo itself take the next argument as their value.
const OPTIONS_WITH_VALUE: &[&str] = &["--color", "--config", "-C", "-Z"];

pub struct CargoArguments {
    /// The toolchain and the options before the subcommand.
    pub global: Vec<String>,
    pub subcommand: String,
    pub options: Vec<String>,
    /// The arguments after `--`.
    pub for_tests: Vec<String>,
}

impl CargoArguments {
    pub fn parse(arguments: &[String]) -> Option<Self> {
        let mut index = 0;
        while arguments.get(index)?.starts_with(['+', '-']) {
            let has_value = OPTIONS_WITH_VALUE.contains(&arguments[index].as_str());
            index += if has_value { 2 } else { 1 };
        }
        let mut halves = arguments[index + 1..].splitn(2, |argument| argument == "--");
        Some(Self {
            global: arguments[..index].to_vec(),
            subcommand: arguments[index].clone(),
            options: halves.next().unwrap_or_default().to_vec(),
            for_tests: halves.next().unwrap_or_default().to_vec(),
        })
    }

    pub fn has_any(&self, flags: &[&str]) -> bool {
        let mut all = self
            .global
            .iter()
            .chain(&self.options)
            .chain(&self.for_tests);
        all.any(|argument| flags.contains(&argument.as_str()))
    }

    pub fn remove(&mut self, flags: &[&str]) {
        for part in [&mut self.global, &mut self.options, &mut self.for_tests] {
            part.retain(|argument| !flags.contains(&argument.as_str()));
        }
    }

    pub fn join(self) -> Vec<String> {
        let mut arguments = self.global;
        arguments.push(self.subcommand);
        arguments.extend(self.options);
        if !self.for_tests.is_empty() {
            arguments.push("--".into());
            arguments.extend(self.for_tests);
        }
        arguments
    }
}
