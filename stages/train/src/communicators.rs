//! How the processes share a model's jobs.

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_core::{Alone, Collective, Error, ErrorKind};

/// Between two updates there are about so many forecasts of one job to share.
const SHARED_FORECASTS: usize = 8;

/// Either each process has jobs of its own, or all work on every job together.
#[derive(Clone, Copy)]
pub(crate) struct Communicators<'a> {
    /// The processes that have different jobs.
    pub(crate) across: &'a dyn Collective,
    /// The processes that share the forecasts of one job.
    pub(crate) within: &'a dyn Collective,
}

impl<'a> Communicators<'a> {
    pub(crate) fn of(processes: &'a dyn Collective, jobs: usize) -> Self {
        if jobs >= processes.count().min(SHARED_FORECASTS) {
            Self { across: processes, within: &Alone }
        } else {
            Self { across: &Alone, within: processes }
        }
    }

    /// Every process's values, one after the other. An error on one is an error on all.
    pub(crate) fn gather<T: Serialize + DeserializeOwned>(
        self,
        values: Result<Vec<T>, Error>,
    ) -> Result<Vec<T>, Error> {
        if self.across.count() == 1 {
            return values;
        }
        // After these a command may go on to its next job, so all must have them. Any other error
        // ends this process, and with that the others.
        use ErrorKind::{Diverged, Stopped, TooShort, Unfit};
        if values.as_ref().is_err_and(|e| !matches!(e.kind, Unfit | TooShort | Stopped | Diverged))
        {
            return values;
        }
        let mut all = Vec::new();
        for bytes in self.across.all_gather(encoded(&values)) {
            all.extend(decoded::<Result<Vec<T>, Error>>(&bytes)?);
        }
        Ok(all)
    }

    /// This process's value, unless any has an error.
    pub(crate) fn agree<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        let mut own = None;
        self.gather::<()>(result.map(|value| {
            own = Some(value);
            Vec::new()
        }))?;
        Ok(own.expect("its own error would have come back"))
    }

    /// On the first process, hands `receive` every process's value in turn.
    pub(crate) fn to_first<T: Serialize + DeserializeOwned>(
        self,
        value: T,
        mut receive: impl FnMut(T) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.across.count() == 1 {
            return receive(value);
        }
        let mut result = Ok(());
        self.across.to_first(encoded(&value), &mut |bytes| {
            if result.is_ok() {
                result = receive(decoded(&bytes));
            }
        });
        result
    }
}

/// MessagePack, which has NaN as JSON has not, and optional fields as bincode has not.
fn encoded(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("the values are plain")
}

fn decoded<T: DeserializeOwned>(bytes: &[u8]) -> T {
    rmp_serde::from_slice(bytes).expect("all run one binary")
}
