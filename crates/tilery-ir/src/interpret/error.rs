//! An error that one operation is to blame for.

use crate::{Location, Module, Operation};

/// An operation that failed as it ran, or that cannot be translated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}`{operation}`: {message}")]
pub struct OperationError {
    /// MLIR's name for it.
    pub operation: String,
    pub location: Location,
    pub message: String,
    place: String,
}

impl OperationError {
    pub fn new(module: &Module, operation: &Operation, message: impl Into<String>) -> Self {
        let location = operation.location();
        let place = match location {
            Location::Source { file, line, column } => {
                format!("{}:{line}:{column}: ", &module[file])
            }
            Location::Unknown => String::new(),
        };
        Self { operation: operation.full_name().into(), location, message: message.into(), place }
    }
}

/// An error on its way out. The innermost operation gives it a place.
pub(crate) enum Failure {
    Unplaced(String),
    Placed(Box<OperationError>),
}

impl Failure {
    pub fn placed(self, module: &Module, operation: &Operation) -> OperationError {
        match self {
            Self::Placed(error) => *error,
            Self::Unplaced(message) => OperationError::new(module, operation, message),
        }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Unplaced(message)
    }
}

impl From<OperationError> for Failure {
    fn from(error: OperationError) -> Self {
        Self::Placed(error.into())
    }
}
