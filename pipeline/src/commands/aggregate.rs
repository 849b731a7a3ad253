//! `smart aggregate`.

use std::time::Instant;

use smart_aggregate::{Aggregation, Likeness, Listing, Micro, Options, Partition, PortMicro, best};
use smart_dataset::tables::plain::{self, Column};
use smart_dataset::{Dataset, Store};
use smart_ingest::traces::Choice;
use smart_windows::Slicing;

use crate::cli::{AggregateArgs, Hierarchy};
use crate::config::Config;
use crate::render::Output;
use crate::render::aggregate::Tradeoffs;
use crate::{Error, Processes, memory};

/// Slices, unless the user says. A machine has many more ports than a trace has workers.
const TRACE_SLICES: usize = 100;
const DATASET_SLICES: usize = 50;

pub(super) fn aggregate(
    args: &AggregateArgs,
    config: &Config,
    processes: &Processes,
) -> Result<Output, Error> {
    let limit_bytes =
        args.memory_mb.map_or_else(memory::usable_bytes, |mb| mb.saturating_mul(1 << 20));
    let out = args.out.as_deref().map(Store::open).transpose()?;
    let Some(micro) = read(args, limit_bytes, config, processes)? else {
        return Ok(Output::none());
    };

    let clock = Instant::now();
    let likeness = match args.hierarchy {
        Hierarchy::Given => None,
        Hierarchy::Progression => Some(Likeness::Progression),
        Hierarchy::Profile => Some(Likeness::Profile),
    };
    let aggregation =
        Aggregation::new(micro, Options { likeness, phases: args.phases.into(), limit_bytes })?;
    let list = aggregation.list(&match &args.p[..] {
        [] if args.complete => Listing::Complete,
        [] => Listing::Threshold(args.threshold),
        ps => Listing::At(ps.to_vec()),
    })?;
    let seconds = clock.elapsed().as_secs_f64();
    out.iter().try_for_each(|out| write(out, &args.trace, &aggregation, &list))?;
    Ok(Tradeoffs { aggregation, list, seconds, out }.output())
}

/// The micro model of a dataset or of a trace, on the first process.
fn read(
    args: &AggregateArgs,
    limit_bytes: usize,
    config: &Config,
    processes: &Processes,
) -> Result<Option<Micro>, Error> {
    let (span, slices) = ([args.from, args.to], args.slices.map(|count| count as usize));
    // A file is no store.
    let dataset = Store::open(&args.trace).ok().map(|store| Dataset::find(&store)).transpose()?;
    let Some(dataset) = dataset.flatten() else {
        if args.run.is_some() || args.job.is_some() {
            return Err(Error::Usage(format!(
                "--run and --job are for a dataset, and {} is none",
                args.trace
            )));
        }
        let (kind, states) = (args.kind.clone(), args.states.clone());
        let choice = Choice { kind, states, depth: args.depth, keep_idle: args.keep_idle };
        let location = args.trace.clone();
        let slicing =
            Slicing { location, choice, span, slices, default_slices: TRACE_SLICES, limit_bytes };
        let sliced = smart_windows::slice(processes.network(config)?, slicing)?;
        sliced.notes.iter().for_each(|note| log::info!("{note}"));
        return Ok(sliced.micro);
    };
    if args.kind.is_some() || args.depth.is_some() {
        return Err(Error::Usage(
            "--type and --depth are for a trace, and not for a dataset".to_owned(),
        ));
    }
    let (store, runs) = (&dataset.store, &dataset.manifest.runs);
    let run = args
        .run
        .as_ref()
        .map_or(runs.first().filter(|_| runs.len() == 1), |name| dataset.manifest.run(name));
    let run = run.ok_or_else(|| {
        let names = Vec::from_iter(runs.iter().map(|run| run.name.as_str())).join(", ");
        Error::Usage(format!("{store}: choose one of its runs with --run: {names}"))
    })?;
    let jobs =
        run.jobs.iter().filter(|job| args.job.as_ref().is_none_or(|name| job.is_called(name)));
    let job = jobs.max_by_key(|job| job.iterations).ok_or_else(|| {
        Error::Usage(format!("{store}: run {} has no such job; `smart info` lists them", run.name))
    })?;
    log::info!("using the windows of job {} of run {}", job.job, run.name);
    let counters = args.states.as_deref().filter(|names| *names != ["all"]);
    let ports = PortMicro {
        run,
        job,
        counters,
        span,
        slices: slices.unwrap_or(DATASET_SLICES),
        limit_bytes,
    };
    Ok(processes.is_first().then(|| ports.read(store)).transpose()?)
}

fn write(
    out: &Store,
    source: &str,
    aggregation: &Aggregation,
    list: &[Partition],
) -> Result<(), Error> {
    let view = smart_report::space_time(aggregation, &list[best(list)]);
    for (name, picture) in [("view", view), ("curves", smart_report::curves(list))] {
        super::put_picture(out, name, picture)?;
    }
    out.put("aggregate.html", smart_report::aggregation_page(source, aggregation, list))?;

    let real = |value: fn(&Partition) -> f64| {
        Column::Real(list.iter().map(|own| Some(value(own))).collect())
    };
    let counts = Column::Whole(list.iter().map(|own| Some(own.blocks.len() as u32)).collect());
    let columns = [
        ("p", real(|own| own.p)),
        ("gain", real(|own| own.gain)),
        ("loss", real(|own| own.loss)),
        ("parts", counts),
    ];
    plain::write(out, "tradeoffs.parquet", [columns.to_vec()])?;

    let axis = &aggregation.micro.axis;
    let batches = list.iter().map(|Partition { p, blocks, .. }| {
        let time = |slice: u32| Some(axis.time(slice as usize));
        vec![
            ("p", Column::Real(vec![Some(*p); blocks.len()])),
            ("node", Column::Text(blocks.iter().map(|block| aggregation.path(block)).collect())),
            ("first", Column::Whole(blocks.iter().map(|block| Some(block.first)).collect())),
            ("last", Column::Whole(blocks.iter().map(|block| Some(block.last)).collect())),
            ("start", Column::Real(blocks.iter().map(|block| time(block.first)).collect())),
            ("end", Column::Real(blocks.iter().map(|block| time(block.last + 1)).collect())),
        ]
    });
    Ok(plain::write(out, "partitions.parquet", batches)?)
}
