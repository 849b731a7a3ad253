//! A job that the director skips to its end. It writes no more marks, so other files must give the end.

use smart_core::{Error, JobId, Nanos};
use smart_forecast::ends::Timeline;
use smart_ingest::{Case, Run, ends_in_output};

/// Two records of one end agree within this share.
const SAME: f64 = 1e-9;

/// When a job ended whose last `skipped` iterations were skipped: by the simulator's output, or else by
/// the journal of `smart serve`. None if the run's folder has neither.
pub(crate) fn end_ns(
    run: &Run,
    case: &Case,
    job: JobId,
    timeline: &Timeline,
    skipped: u32,
) -> Result<Option<Nanos>, Error> {
    let mut files = smart_ingest::list(&run.source)?;
    let is_journal = |name: &str| name.rsplit('/').next() == Some(smart_serve::JOURNAL);
    let journals = Vec::from_iter(files.extract_if(.., |file| is_journal(&file.name)));

    // The folder may also have the output of earlier simulations.
    let mut ends_ns = ends_in_output(&files, job, timeline.ranks())?;
    ends_ns.retain(|&end_ns| end_ns >= timeline.last_mark_ns());
    if let Some(&first_ns) = ends_ns.first()
        && ends_ns.iter().all(|end_ns| (end_ns / first_ns - 1.0).abs() < SAME)
    {
        return Ok(Some(first_ns));
    }

    let ([journal], Some(nodes)) = (&journals[..], case.nodes.get(job.index())) else {
        return Ok(None);
    };
    let answers = smart_serve::answers(&journal.read_all()?, &journal.to_string())?;
    let mut end_ns = 0.0;
    for (node, last_ns) in nodes.iter().zip(timeline.ends_ns()) {
        let Some(answer_ns) = answers.get(node) else { return Ok(None) };
        // The job asks once more than it has iterations, and CODES adds that answer too.
        end_ns = f64::max(end_ns, last_ns + f64::from(skipped + 1) * answer_ns);
    }
    Ok(Some(end_ns))
}
