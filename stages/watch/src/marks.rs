//! Following the files of marks.

use std::collections::BTreeMap;

use smart_core::Error;
use smart_core::marks::Mark;
use smart_ingest::{Framing, Run, Tail};

use crate::dataflow::Dataflow;

/// What a mark takes here and in the dataflow.
const MARK_BYTES: usize = 256;

/// By name, what has been put into the dataflow of each file.
#[derive(Default)]
pub(crate) struct MarkFeeds(BTreeMap<String, Feed>);

#[derive(Default)]
struct Feed {
    /// How the file was read.
    layout: String,
    tail: Tail,
    /// By piece of the file.
    marks: Vec<Vec<Mark>>,
}

impl MarkFeeds {
    pub(crate) fn follow(
        &mut self,
        run: Option<&Run>,
        dataflow: &mut Dataflow,
    ) -> Result<(), Error> {
        let files = run.map_or(&[][..], |run| &run.marks);
        let is_gone =
            |name: &String, _: &mut Feed| files.iter().all(|marks| marks.file.name != *name);
        self.0.extract_if(.., is_gone).for_each(|(_, mut feed)| feed.keep(0, dataflow));

        let Some(run) = run else { return Ok(()) };
        let mut room = None;
        for marks in files {
            let feed = self.0.entry(marks.file.name.clone()).or_default();
            let layout = serde_json::json!(marks.layout()).to_string();
            if feed.layout != layout {
                feed.tail = Tail::default();
                feed.layout = layout;
            }
            let intact = feed.tail.rewind(&marks.file)?;
            feed.keep(intact, dataflow);

            feed.tail.advance(&marks.file, Framing::Lines, |piece| {
                let mut found = Vec::new();
                marks.parse(piece, &run.placement, |mark, _| found.push(mark))?;
                let room = room.get_or_insert_with(|| smart_core::usable_bytes() / MARK_BYTES);
                let too_many = || marks.file.error("has too many marks to follow in this memory");
                *room = room.checked_sub(found.len()).ok_or_else(too_many)?;
                found.iter().for_each(|&mark| dataflow.mark(mark, 1));
                feed.marks.push(found);
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl Feed {
    /// Takes back the marks of all but the first `pieces`.
    fn keep(&mut self, pieces: usize, dataflow: &mut Dataflow) {
        self.marks.drain(pieces..).flatten().for_each(|mark| dataflow.mark(mark, -1));
    }
}
