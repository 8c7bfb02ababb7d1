//! The two ways to write a report: Markdown for a file or a pipe, and plain text for a terminal.

use std::io::IsTerminal;

use osmos_model::{Seq, text::one_line};

use crate::output::{BOLD, table};

#[derive(Clone, Copy)]
pub(super) enum Markup {
    Markdown,
    Terminal,
}

/// A table's column, by its name.
#[derive(Clone, Copy)]
pub(super) enum Column {
    Words(&'static str),
    Numbers(&'static str),
}

impl Markup {
    pub(super) fn of_stdout() -> Self {
        if std::io::stdout().is_terminal() { Self::Terminal } else { Self::Markdown }
    }

    /// An agent's words must not become a link, a mention, an image, HTML, a table cell or a terminal's command.
    pub(super) fn escape(self, text: &str) -> String {
        let word = |word| match self {
            Self::Markdown => escape_word(&one_line(word)),
            Self::Terminal => one_line(word),
        };
        text.split_whitespace().map(word).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn seq(self, seq: Seq) -> String {
        match self {
            Self::Markdown => format!("\\{seq}"),
            Self::Terminal => seq.to_string(),
        }
    }

    pub(super) fn bold(self, text: &str) -> String {
        match self {
            Self::Markdown => format!("**{text}**"),
            Self::Terminal => format!("{BOLD}{text}{BOLD:#}"),
        }
    }

    pub(super) fn heading(self, level: usize, text: &str) -> String {
        match self {
            Self::Markdown => format!("{} {text}\n\n", "#".repeat(level)),
            Self::Terminal => self.bold(text) + "\n\n",
        }
    }

    pub(super) fn table<const N: usize>(
        self,
        columns: [Column; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> String {
        let names = columns.map(|(Column::Words(name) | Column::Numbers(name))| name);
        if let Self::Terminal = self {
            return table(names, rows);
        }
        let rules = columns.map(|column| match column {
            Column::Words(_) => "---",
            Column::Numbers(_) => "---:",
        });
        let head = [names.join(" | "), rules.join(" | ")];
        let lines = head.into_iter().chain(rows.into_iter().map(|row| row.join(" | ")));
        lines.map(|line| format!("| {line} |\n")).collect()
    }
}

fn escape_word(word: &str) -> String {
    // GitHub links these after it has read the backslashes, so only a code span keeps them as text.
    let is_reference = word.split('#').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let lower = word.to_lowercase();
    if is_reference || ["@", "://", "www.", "gh-"].iter().any(|mark| lower.contains(mark)) {
        let name = word.trim_end_matches([',', ':', ';', '.']);
        return format!("`{}`{}", name.replace('`', "'"), &word[name.len()..]);
    }
    word.chars().flat_map(|c| ["\\`*_[]<>|&~$".contains(c).then_some('\\'), Some(c)]).flatten().collect()
}
