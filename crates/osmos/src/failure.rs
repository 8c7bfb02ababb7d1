//! Why a command failed, and the exit codes.

use std::path::Path;

use osmos_model::Refusal;

pub(crate) mod exit {
    pub(crate) const ERROR: u8 = 1;
    pub(crate) const STUCK: u8 = 3;
    pub(crate) const CUT_OFF: u8 = 4;
    pub(crate) const FAILED: u8 = 5;
    /// A refusal with the status 409: something is in the way for now.
    pub(crate) const REFUSED: u8 = 6;
    pub(crate) const INTERRUPTED: u8 = 130;
}

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    Refused(Refusal),
    /// Whatever read stdout has had enough, as `head` does.
    PipeClosed,
    /// It has been said on stderr, and stdout has the data that there is.
    Reported,
}

impl Failure {
    pub(crate) fn invalid(detail: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Refused(Refusal::invalid(detail, hint))
    }

    pub(crate) fn file(verb: &str, path: &Path, error: &std::io::Error) -> Self {
        Refusal::file(verb, path, error).into()
    }
}

impl From<osmos_model::Malformed> for Failure {
    fn from(malformed: osmos_model::Malformed) -> Self {
        Refusal::from(malformed).into()
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => refusal,
            Failure::PipeClosed | Failure::Reported => Self::invalid("its output failed", "run it again"),
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<osmos_client::Error> for Failure {
    fn from(error: osmos_client::Error) -> Self {
        Self::Refused(error.into())
    }
}

impl From<osmos_store::Error> for Failure {
    fn from(error: osmos_store::Error) -> Self {
        Refusal::unavailable(&error).into()
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::BrokenPipe {
            Self::PipeClosed
        } else {
            Refusal::unavailable(&error).into()
        }
    }
}
