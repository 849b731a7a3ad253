//! A real machine's port counters as the plain table of samples.

use std::collections::BTreeMap;

use smart_core::statistics::{median, quantile};
use smart_core::{Error, Nanos};

use super::readings::{Port, Reading, Readings};
use super::resample::{self, Span};
use super::totals::Moves;
use super::{Budget, Content, Place, PlainTable, Recording};
use crate::fields::normalised;
use crate::samples::{in_range, is_amount, out_of_range};

const SEVERAL_ROWS: &str = "has several rows for one port and time; name the column that tells them \
                            apart, with --columns lane=NAME or --columns statistic=NAME,value=NAME";
/// Readings are of one poll if their gap is below this share of the wide ones.
const BUNCHED: f64 = 0.03;

/// The result of a conversion.
pub(super) struct Converted {
    pub(super) table: PlainTable,
    /// The counters that were running totals.
    pub(super) totals: Vec<String>,
    /// Each in words that follow the file's name.
    pub(super) warnings: Vec<String>,
}

/// What is known of a counter.
struct Counter {
    name: String,
    factor: f64,
    is_total: bool,
    is_amount: bool,
}

pub(super) fn convert(recording: &Recording) -> Result<Converted, Error> {
    let Content::Counters { wanted, totals: given } = &recording.content else {
        unreachable!("the caller has matched on the content")
    };
    let mut budget = Budget::new();
    let Readings { counters, mut ports, mut warnings, .. } =
        Readings::of(recording, wanted.as_deref(), &mut budget)?;
    if ports.is_empty() {
        return Err(
            recording.files[0].error("the file has no router records with a counter to keep")
        );
    }
    // By counter, an empty cell.
    let mut lacking = BTreeMap::new();
    for (&(router, port), series) in &mut ports {
        let name = recording.names.router_and_port(router, port);
        for (&(at, _), readings) in series.iter_mut() {
            for empty in readings.extract_if(.., |reading| reading.value.is_nan()) {
                lacking.entry(at).or_insert(empty.place);
            }
            drop_repeats(readings).and_then(|()| check_apart(readings)).map_err(
                |(place, cause)| place.error(&recording.files, format!("{name} {cause}")),
            )?;
        }
        series.retain(|_, readings| !readings.is_empty());
    }
    ports.retain(|_, series| !series.is_empty());

    let counters = classify(counters, &ports, given.as_deref(), &mut warnings)
        .map_err(|cause| recording.files[0].error(cause))?;
    // The next reading of a total or a level makes up for a failed poll, but an amount is lost.
    for (at, place) in lacking {
        if counters[at].is_amount && !counters[at].is_total || ports.is_empty() {
            return Err(place.error(&recording.files, format!("{} is missing", counters[at].name)));
        }
    }
    let interval_ns = interval_ns(&ports);
    let mut spans = BTreeMap::new();
    for (key, series) in &ports {
        let mut of_port = BTreeMap::new();
        for (&(at, lane), readings) in series {
            let made = spans_of(readings, &counters[at], interval_ns);
            of_port.insert(
                (at, lane),
                made.map_err(|(place, cause)| place.error(&recording.files, cause))?,
            );
        }
        spans.insert(*key, of_port);
    }
    let is_even = spans.values().all(|series| is_even(series, &counters, interval_ns));
    if !is_even {
        warnings.push(format!("the samples are not evenly spaced, so they are spread over intervals of {interval_ns} ns"));
    }

    let mut rows = Vec::new();
    for ((router, port), series) in spans {
        let place = ports[&(router, port)].values().next().expect("a port has a reading")[0].place;
        if let Some(lacking) = (0..counters.len()).find(|&at| !series.keys().any(|key| key.0 == at))
        {
            let cause = format!(
                "this port has no {}; name the counters that all ports have in dataset.counters",
                counters[lacking].name
            );
            return Err(place.error(&recording.files, cause));
        }
        let joined = join(&series, &counters, (!is_even).then_some(interval_ns), &mut budget);
        let mut joined = joined.map_err(|cause| recording.files[0].error(cause))?;
        // A simulated network is empty at time 0, but iterations before a real one's first poll must
        // not see that.
        if let Some((_, first)) = joined.first().filter(|first| first.0 > 0.0) {
            joined.insert(0, (0.0, first.clone()));
        }
        for (time_ns, values) in joined {
            rows.push((time_ns, router, port, values, place));
        }
    }
    // In the order of time, a longer table keeps its earlier chunks.
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let keys = ["router", "port", "time_ns"].map(str::to_owned).into_iter();
    let mut table =
        PlainTable::new(keys.chain(counters.iter().map(|it| it.name.clone())).collect());
    for (time_ns, router, port, values, place) in rows {
        table.push(&[&[router.0.into(), port.into(), time_ns], &values[..]].concat(), place);
    }
    let totals = counters.into_iter().filter(|it| it.is_total).map(|it| it.name).collect();
    Ok(Converted { table, totals, warnings })
}

/// Sorts readings by time. Where a few times come twice, as after a rollback, the later row counts.
fn drop_repeats(readings: &mut Vec<Reading>) -> Result<(), (Place, &'static str)> {
    readings.sort_by(|a, b| a.time_ns.total_cmp(&b.time_ns));
    let differs =
        |pair: &&[Reading]| pair[0].time_ns == pair[1].time_ns && pair[0].value != pair[1].value;
    let repeats = Vec::from_iter(
        readings.windows(2).filter(differs).map(|pair| [pair[0].place, pair[1].place]),
    );
    if let Some([_, later]) = repeats.iter().find(|[earlier, later]| earlier.file != later.file) {
        return Err((
            *later,
            "has other values at this time in another file; name the files that belong together in the run's `samples`",
        ));
    }
    readings.reverse();
    readings.dedup_by_key(|reading| reading.time_ns);
    readings.reverse();
    if 2 * repeats.len() > readings.len() {
        return Err((repeats[0][1], SEVERAL_ROWS));
    }
    Ok(())
}

/// Refuses readings that come in bunches, as those of several lanes do that are read one after the other.
fn check_apart(readings: &[Reading]) -> Result<(), (Place, &'static str)> {
    let gap_ns = |pair: &[Reading]| pair[1].time_ns - pair[0].time_ns;
    let wide_ns = quantile(&mut Vec::from_iter(readings.windows(2).map(gap_ns)), 0.9);
    let close = Vec::from_iter(readings.windows(2).filter(|pair| gap_ns(pair) < BUNCHED * wide_ns));
    if readings.len() > 10 && 3 * close.len() > readings.len() {
        return Err((close[0][1].place, SEVERAL_ROWS));
    }
    Ok(())
}

/// Finds the running totals, unless the user has `given` them.
fn classify<K>(
    names: Vec<(String, f64)>,
    ports: &BTreeMap<K, Port>,
    given: Option<&[String]>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Counter>, Error> {
    let given =
        given.map(|given| Vec::from_iter(given.iter().map(|name| normalised(name.as_bytes()))));
    if let Some(stray) =
        given.iter().flatten().find(|given| !names.iter().any(|(name, _)| name == *given))
    {
        return Err(Error::bad_input(format!(
            "`totals` has {stray}, which is no counter that is kept"
        )));
    }
    let mut counters = Vec::new();
    for (at, (name, factor)) in names.into_iter().enumerate() {
        let series = ports.values().flat_map(|series| series.range((at, 0)..=(at, usize::MAX)));
        let values = series.map(|(_, readings)| Vec::from_iter(readings.iter().map(|it| it.value)));
        let mut is_total = given.as_ref().is_some_and(|given| given.contains(&name));
        let moves = Moves::of(values);
        if given.is_none() && moves.only_grow(&name) {
            if is_amount(&name) && moves.may_be_steps() {
                return Err(Error::bad_input(format!(
                    "{name} never falls and seldom rises, so it may be a running total or the amount \
                     in each interval; say which with --set dataset.totals={name} or dataset.totals=[]"
                )));
            }
            is_total = moves.is_surely_total(&name);
            let reading = if is_total {
                "so it is read as a running total, and differenced"
            } else {
                "but is read as a momentary value"
            };
            warnings.push(format!(
                "{name} only ever grows, {reading}; dataset.totals says which counters are totals"
            ));
        }
        counters.push(Counter { is_amount: is_total || is_amount(&name), name, factor, is_total });
    }
    Ok(counters)
}

/// The median gap between two readings of a port.
fn interval_ns<K>(ports: &BTreeMap<K, Port>) -> Nanos {
    let series = ports.values().filter_map(|series| series.values().next());
    let gaps_ns =
        series.flat_map(|all| all.windows(2)).map(|pair| pair[1].time_ns - pair[0].time_ns);
    median(&Vec::from_iter(gaps_ns)).round().max(1.0)
}

fn spans_of(
    readings: &[Reading],
    counter: &Counter,
    interval_ns: Nanos,
) -> Result<Vec<Span>, (Place, String)> {
    let pairs = Vec::from_iter(readings.iter().map(|reading| (reading.time_ns, reading.value)));
    let mut spans = match counter.is_total {
        true => resample::differences(&pairs, interval_ns),
        false => resample::spans(&pairs, counter.is_amount, interval_ns),
    };
    for span in &mut spans {
        span.value *= counter.factor;
        if !in_range(span.value) {
            let at = readings.partition_point(|reading| reading.time_ns < span.to_ns);
            return Err((readings[at].place, out_of_range(&counter.name, span.value)));
        }
    }
    Ok(spans)
}

/// Whether a port's samples can keep their own times: all its series share them, and each amount is
/// that of one interval.
fn is_even(
    series: &BTreeMap<(usize, usize), Vec<Span>>,
    counters: &[Counter],
    interval_ns: Nanos,
) -> bool {
    let longest = series.values().max_by_key(|spans| spans.len()).expect("a port has a series");
    let is_shared =
        |span: &Span| longest.binary_search_by(|other| other.to_ns.total_cmp(&span.to_ns)).is_ok();
    series.iter().all(|(&(at, _), spans)| {
        spans.iter().all(is_shared)
            && (!counters[at].is_amount || resample::are_even(spans, interval_ns))
    })
}

/// A port's samples at the times at which it has every counter. With a `grid_ns`, those are its
/// multiples.
fn join(
    series: &BTreeMap<(usize, usize), Vec<Span>>,
    counters: &[Counter],
    grid_ns: Option<Nanos>,
    budget: &mut Budget,
) -> Result<Vec<(Nanos, Vec<f64>)>, Error> {
    // Times are not negative, so their bits order as they do.
    let mut by_time = BTreeMap::<u64, Vec<f64>>::new();
    for (&(at, _), spans) in series {
        let counter = &counters[at];
        let samples = match grid_ns {
            None => spans.iter().map(|span| (span.to_ns, span.value)).collect(),
            Some(grid_ns) => {
                let cells: f64 =
                    spans.iter().map(|span| (span.to_ns - span.from_ns) / grid_ns).sum();
                budget.spend(cells as usize)?;
                (if counter.is_amount { resample::spread } else { resample::held })(spans, grid_ns)
            }
        };
        for (time_ns, value) in samples {
            let values = by_time
                .entry(time_ns.abs().to_bits())
                .or_insert_with(|| vec![f64::NAN; counters.len()]);
            // Lanes share a link: what they send adds up, and the link is busy while any of them is.
            let adds = counter.is_amount && counter.name != "busy_ns" && !values[at].is_nan();
            values[at] = if adds { values[at] + value } else { values[at].max(value) };
        }
    }
    by_time.retain(|_, values| !values.iter().any(|value| value.is_nan()));
    Ok(by_time.into_iter().map(|(bits, values)| (f64::from_bits(bits), values)).collect())
}
