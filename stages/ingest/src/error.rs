//! Telling a fault of an input from a failure of the store that it is in.

use smart_core::{Error, ErrorKind};

/// Restates an error of the store as one of the input that was being read from it.
///
/// A missing or misnamed input is bad input, which fails its run alone. A failure of the server
/// says nothing of the file, so nothing may be tried in the file's place.
pub(crate) fn of_input(mut error: Error) -> Error {
    if error.is_bad_input() {
        return error.with_kind(ErrorKind::BadInput);
    }
    error.cause = format!("cannot be fetched: {}", error.cause);
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_of_the_store_is_not_the_fault_of_the_input() {
        assert_eq!(of_input(Error::machine("connection refused")).kind, ErrorKind::Machine);
        assert_eq!(
            of_input(Error::new(ErrorKind::NotFound, "not found")).kind,
            ErrorKind::BadInput
        );
    }
}
