//! Shows a model's reply at a terminal as it is written. If several write at once, the first has the screen.

use std::io::IsTerminal;

use anstream::{eprint, eprintln};
use osmos_model::{AgentName, text::printable};

use crate::output::DIM;

pub(super) struct Writing {
    is_terminal: bool,
    writer: Option<AgentName>,
    /// Those whose replies began while another was shown. Half a reply would only confuse.
    passed_over: Vec<AgentName>,
    is_mid_line: bool,
}

impl Writing {
    pub(super) fn new() -> Self {
        Self {
            is_terminal: std::io::stderr().is_terminal(),
            writer: None,
            passed_over: Vec::new(),
            is_mid_line: false,
        }
    }

    pub(super) fn is_active(&self) -> bool {
        self.writer.is_some()
    }

    /// Whether the reply that `agent` is writing is the one to show.
    pub(super) fn takes(&mut self, agent: &AgentName) -> bool {
        if !self.is_terminal || self.passed_over.contains(agent) {
            return false;
        }
        let is_writer = self.writer.get_or_insert_with(|| agent.clone()) == agent;
        if !is_writer {
            self.passed_over.push(agent.clone());
        }
        is_writer
    }

    /// Each line starts with the writer's name, so that none can pass for an event.
    pub(super) fn show(&mut self, agent: &AgentName, piece: &str) {
        for line in piece.split_inclusive('\n') {
            if !self.is_mid_line {
                eprint!("{DIM}{:9} {agent} │ {DIM:#}", "");
            }
            eprint!("{DIM}{}{DIM:#}", printable(line));
            self.is_mid_line = true;
            if line.ends_with('\n') {
                self.end_line();
            }
        }
    }

    pub(super) fn end(&mut self, agent: &AgentName) {
        self.passed_over.retain(|other| other != agent);
        if self.writer.take_if(|writer| writer == agent).is_some() {
            self.end_line();
        }
    }

    pub(super) fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            eprintln!();
        }
    }
}
