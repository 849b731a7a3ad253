//! Whether a device computes what the CPU does, and how fast.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use smart_core::{Error, ErrorKind};
use smart_dataset::{Location, Sealed, Store, seal};
use smart_model::check::{self, Bench, Comparison, Timing};
use smart_model::{Gpu, Hardware};

use crate::pipeline::Pipeline;

/// What to check.
#[derive(Default)]
pub struct Request {
    /// A file for the report, which is written again after each result, in case the command is cut off.
    pub out: Option<PathBuf>,
    /// What `kit/peer.py` wrote.
    pub peer: Option<PathBuf>,
    /// Whether to compare alone.
    pub skips_timing: bool,
}

/// All that was found.
#[derive(Serialize)]
pub struct Report {
    /// The version of this report's fields.
    pub format_version: u32,
    /// The version of `smart`.
    pub version: &'static str,
    /// None for the CPU.
    pub gpu: Option<Gpu>,
    /// Whether it was built with the feature `autotune`.
    pub autotune: bool,
    /// The CPU's threads.
    pub threads: usize,
    /// Whether every comparison has been made and is within its bounds, and no timed result is NaN.
    pub ok: bool,
    /// Whether the timings are all there too.
    pub complete: bool,
    /// So far.
    pub seconds: f64,
    /// With the CPU.
    pub comparisons: Vec<Comparison>,
    /// On the device.
    pub timings: Vec<Timing>,
    /// On the same device.
    pub pytorch: Option<Peer>,
}

/// PyTorch's timings.
#[derive(Serialize, Deserialize)]
pub struct Peer {
    /// PyTorch's.
    pub version: String,
    /// By kind, in f32 and with a pass through GPT-2 for each rank.
    pub timings: BTreeMap<String, PeerTiming>,
}

/// As in a [`Timing`]. One is missing if the memory did not suffice.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PeerTiming {
    /// See [`Timing::window_seconds`].
    pub window_seconds: Option<f64>,
    /// See [`Timing::large_window_seconds`].
    pub large_window_seconds: Option<f64>,
    /// See [`Timing::forecast_seconds`].
    pub forecast_seconds: Option<f64>,
}

impl Pipeline<'_> {
    /// Runs every kind of network on the device of `train.device`.
    pub fn check_device(&self, request: &Request) -> Result<Report, Error> {
        self.check_alone("a device is checked")?;
        let start = Instant::now();
        let pytorch = request.peer.as_deref().map(read_peer).transpose()?;
        if let Some(path) = request.out.as_deref().filter(|path| path.is_file()) {
            self.make_way(path)?;
        }
        let threads = self.processes.threads();
        let bench = Bench::new(Hardware::choose(self.config.settings().train.device, threads, 0)?)?;
        let mut report = Report {
            format_version: 1,
            version: env!("CARGO_PKG_VERSION"),
            gpu: bench.gpu.clone(),
            autotune: cfg!(feature = "autotune"),
            threads,
            ok: false,
            complete: false,
            seconds: 0.0,
            comparisons: Vec::new(),
            timings: Vec::new(),
            pytorch,
        };
        let save = |report: &mut Report| {
            report.seconds = start.elapsed().as_secs_f64();
            request.out.as_deref().map_or(Ok(()), |path| write(path, report))
        };

        for case in check::cases() {
            save(&mut report)?;
            log::info!("comparing {}", case.name);
            report.comparisons.push(bench.compare(&case)?);
        }
        report.ok = report.comparisons.iter().all(|comparison| comparison.ok);
        for work in check::works().iter().filter(|_| !request.skips_timing) {
            save(&mut report)?;
            log::info!("timing {}", work.name);
            report.timings.extend(bench.time(work)?);
            report.ok &= report.timings.iter().all(|timing| timing.is_finite);
        }
        report.complete = true;
        save(&mut report)?;
        Ok(report)
    }

    /// Lets the report replace a file only if that is an earlier report.
    fn make_way(&self, path: &Path) -> Result<(), Error> {
        let path = path
            .canonicalize()
            .map_err(|error| Error::wrap(ErrorKind::BadInput, error).at(path.display()))?;
        let Some((folder, name)) = Location::Path(path).split() else { return Ok(()) };
        let folder = Store::at(&folder)?;
        if !self.config.overwrite {
            folder.refuse_foreign([name.as_str()])?;
        }
        folder.back_up_unless_sealed(&name)
    }
}

fn read_peer(path: &Path) -> Result<Peer, Error> {
    let bytes = std::fs::read(path)
        .map_err(|error| Error::wrap(ErrorKind::BadInput, error).at(path.display()))?;
    serde_json::from_slice(&bytes).map_err(|error| {
        Error::bad_input(format!("is not what peer.py writes: {error}")).at(path.display())
    })
}

fn write(path: &Path, report: &Report) -> Result<(), Error> {
    let text = serde_json::to_string_pretty(&Sealed::new(report)).expect("the report is plain");
    std::fs::write(path, seal((text + "\n").into()))
        .map_err(|error| Error::wrap(ErrorKind::BadInput, error).at(path.display()))
}
