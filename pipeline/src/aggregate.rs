//! Summing a trace, or a run's network, up as blocks in space and time.

use std::time::Instant;

use smart_aggregate::{
    Aggregation, Likeness, Listing, Micro, Options, Overview, Partition, PortMicro, Scale, best,
};
use smart_core::{Error, capped_bytes, usable_bytes};
use smart_dataset::tables::plain::{self, Column};
use smart_dataset::{Dataset, JobEntry, Location, Outputs, RunEntry, Store};
use smart_ingest::traces::Choice;
use smart_windows::Slicing;

use crate::choice;
use crate::outputs::add_picture;
use crate::pipeline::Pipeline;

/// Slices, unless the user says. A machine has many more ports than a trace has workers.
const TRACE_SLICES: usize = 100;
const DATASET_SLICES: usize = 50;
const PAGE: &str = "aggregate.html";
const TRADEOFFS: &str = "tradeoffs.parquet";
const PARTITIONS: &str = "partitions.parquet";

/// What `smart aggregate` is asked.
pub struct AggregateRequest {
    /// A trace or a dataset.
    pub source: String,
    /// Which of a trace's states count. Of a dataset, `states` are counters.
    pub choice: Choice,
    /// A dataset's run; none for the only one.
    pub run: Option<String>,
    /// The job whose windows are read; none for the one with the most.
    pub job: Option<String>,
    /// Where time starts and ends, in place of the source's.
    pub span: [Option<f64>; 2],
    /// Slices of time.
    pub slices: Option<usize>,
    /// What groups the nodes; none for the source's tree.
    pub likeness: Option<Likeness>,
    /// Spans of time that each get a tree.
    pub phases: usize,
    /// Which trade-offs to find.
    pub listing: Listing,
    /// The memory to plan with; none for most of what is free.
    pub memory_mb: Option<usize>,
    /// Where the pictures, the page and the partitions go.
    pub out: Option<String>,
}

/// What it found.
pub struct Tradeoffs {
    /// The model and its trees.
    pub aggregation: Aggregation,
    /// The optimal partitions.
    pub list: Vec<Partition>,
    /// The time of tabulating and solving.
    pub seconds: f64,
    /// Where they were written.
    pub out: Option<Store>,
}

impl Pipeline<'_> {
    /// All processes read, and the first one solves and has the result.
    pub fn aggregate(&self, request: &AggregateRequest) -> Result<Option<Tradeoffs>, Error> {
        let limit_bytes = request
            .memory_mb
            .map_or_else(usable_bytes, |mb| capped_bytes(mb.saturating_mul(1 << 20)));
        let options = Options { likeness: request.likeness, phases: request.phases, limit_bytes };
        let out = request.out.as_deref().map(Store::open).transpose()?;
        out.iter().filter(|_| self.processes.is_first()).try_for_each(Store::check_writable)?;

        let mut input = Location::spelling(&request.source);
        let mut network = None;
        // A file is no store.
        let store = Store::open(&request.source).ok();
        let micro = match store.map(|store| Dataset::find(&store)).transpose()?.flatten() {
            Some(dataset) => {
                let (run, job) = chosen_job(&dataset, request)?;
                input += &format!(", run {} job {}", run.name, job.job);
                let has_page = out.is_some() && self.processes.is_first();
                network = has_page.then(|| Overview::of(&dataset.store, run));
                let slice = || slice_network(&dataset.store, run, job, request, options);
                self.processes.is_first().then(slice).transpose()?
            }
            None => self.slice_trace(request, options)?,
        };
        let Some(micro) = micro else { return Ok(None) };

        let clock = Instant::now();
        let aggregation = Aggregation::new(micro, options)?;
        let list = aggregation.list(&request.listing)?;
        let seconds = clock.elapsed().as_secs_f64();

        if let Some(out) = &out {
            let mut outputs = Outputs::of_input("aggregate", input);
            add_pictures(&mut outputs, &request.source, &aggregation, &list, network.as_ref());
            add_tables(&mut outputs, out, &aggregation, &list)?;
            outputs.write(out, self.foreign())?;
        }
        Ok(Some(Tradeoffs { aggregation, list, seconds, out }))
    }

    fn slice_trace(
        &self,
        request: &AggregateRequest,
        options: Options,
    ) -> Result<Option<Micro>, Error> {
        if request.run.is_some() || request.job.is_some() {
            let cause =
                format!("--run and --job are for a dataset, and {} is none", request.source);
            return Err(Error::bad_input(cause));
        }
        let slicing = Slicing {
            location: request.source.clone(),
            choice: request.choice.clone(),
            span: request.span,
            slices: request.slices,
            default_slices: TRACE_SLICES,
            limit_bytes: options.limit_bytes,
        };
        let sliced = smart_windows::slice_to_aggregate(self.network()?, slicing, options)?;
        sliced.notes.iter().for_each(|note| log::info!("{note}"));
        Ok(sliced.micro)
    }
}

fn chosen_job<'a>(
    dataset @ Dataset { store, manifest }: &'a Dataset,
    request: &AggregateRequest,
) -> Result<(&'a RunEntry, &'a JobEntry), Error> {
    if request.choice.kind.is_some() || request.choice.depth.is_some() {
        return Err(Error::bad_input("--type and --depth are for a trace, and not for a dataset"));
    }
    let all = Vec::from_iter(manifest.runs.iter().map(|run| run.name.clone()));
    let named =
        request.run.as_ref().map_or(Ok(all.clone()), |run| choice::run_names(dataset, run))?;
    let Some(run) = named.first().filter(|_| named.len() == 1).and_then(|name| manifest.run(name))
    else {
        let cause = format!("choose one of its runs with --run: {}", all.join(", "));
        return Err(Error::bad_input(cause).at(store));
    };
    let jobs = run.jobs.iter().filter(|job| request.job.iter().all(|name| job.is_called(name)));
    let Some(job) = jobs.max_by_key(|job| job.iterations) else {
        let cause = format!("run {} has no such job; `smart info` lists them", run.name);
        return Err(Error::bad_input(cause).at(store));
    };
    log::info!("using the windows of job {} of run {}", job.job, run.name);
    Ok((run, job))
}

fn slice_network(
    store: &Store,
    run: &RunEntry,
    job: &JobEntry,
    request: &AggregateRequest,
    options: Options,
) -> Result<Micro, Error> {
    let counters = request.choice.states.as_deref().filter(|names| *names != ["all"]);
    let slices = request.slices.unwrap_or(DATASET_SLICES);
    options.check(run.ports, slices, counters.map_or(run.counter_names().len(), <[_]>::len))?;
    let limit_bytes = options.limit_bytes;
    PortMicro { run, job, counters, span: request.span, slices, limit_bytes }.read(store)
}

fn add_pictures(
    outputs: &mut Outputs,
    source: &str,
    aggregation: &Aggregation,
    list: &[Partition],
    network: Option<&Result<Overview, Error>>,
) {
    // Only a trace's cells hold time.
    let micro = &aggregation.micro;
    let is_timed = network.is_none() && micro.axis.unit != "slices";
    let scale = if is_timed { Scale::of_time(micro) } else { Scale::relative(micro) };
    if let Some(Ok(overview)) = network {
        add_picture(outputs, "network", smart_report::network_view(overview));
    }
    let view = smart_report::space_time(aggregation, &list[best(list)], &scale);
    for (name, picture) in [("view", view), ("curves", smart_report::curves(list))] {
        add_picture(outputs, name, picture);
    }
    outputs.add(PAGE, smart_report::aggregation_page(source, aggregation, list, &scale, network));
}

fn add_tables(
    outputs: &mut Outputs,
    out: &Store,
    aggregation: &Aggregation,
    list: &[Partition],
) -> Result<(), Error> {
    let real = |value: fn(&Partition) -> f64| {
        Column::Real(list.iter().map(|tradeoff| Some(value(tradeoff))).collect())
    };
    let counts =
        Column::Integer(list.iter().map(|tradeoff| Some(tradeoff.blocks.len() as u32)).collect());
    let columns = [
        ("p", real(|tradeoff| tradeoff.p)),
        ("gain", real(|tradeoff| tradeoff.gain)),
        ("loss", real(|tradeoff| tradeoff.loss)),
        ("parts", counts),
    ];
    outputs.add(TRADEOFFS, plain::encode(out, TRADEOFFS, [columns.to_vec()])?);

    let axis = &aggregation.micro.axis;
    let batches = list.iter().map(|Partition { p, blocks, .. }| {
        let time = |slice: u32| Some(axis.time(slice as usize));
        vec![
            ("p", Column::Real(vec![Some(*p); blocks.len()])),
            ("node", Column::Text(blocks.iter().map(|block| aggregation.path(block)).collect())),
            ("first", Column::Integer(blocks.iter().map(|block| Some(block.first)).collect())),
            ("last", Column::Integer(blocks.iter().map(|block| Some(block.last)).collect())),
            ("start", Column::Real(blocks.iter().map(|block| time(block.first)).collect())),
            ("end", Column::Real(blocks.iter().map(|block| time(block.last + 1)).collect())),
        ]
    });
    outputs.add(PARTITIONS, plain::encode(out, PARTITIONS, batches)?);
    Ok(())
}
