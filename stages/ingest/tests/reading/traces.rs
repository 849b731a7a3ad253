//! Traces of states.

use std::path::Path;

use smart_core::Error;
use smart_ingest::Framing;
use smart_ingest::traces::{Choice, Selection, Survey, Trace};

use crate::folders::*;

fn select(path: impl AsRef<Path>) -> Result<(Trace, Selection), Error> {
    let trace = Trace::open(text(path.as_ref()))?;
    let mut survey = Survey::default();
    for chunk in trace.file.chunks(Framing::Lines, 0)? {
        survey.merge(trace.survey(&chunk?)?, &trace)?;
    }
    let selection = Selection::new(&trace, &survey, &Choice::default())?;
    Ok((trace, selection))
}

#[test]
fn each_trace_has_its_resources_its_states_and_its_span() {
    for (name, resources, states, span, unit) in [
        ("cases/decimal-commas/micro.csv", 4, ["wait", "work"], [0.0, 3.0], "slices"),
        ("cases/pj-dump-with-header", 3, ["send", "wait"], [0.0, 7.75], "the trace's unit"),
        ("cases/starvz-rows-longer-than-header", 3, ["factor", "update"], [10.0, 27.0], "ms"),
        ("fixtures/tables/trace", 2, ["a/b", "wait"], [1.0, 9.0], "ns"),
    ] {
        let (trace, selection) = select(given(name)).unwrap();
        assert_eq!((selection.resources.len(), selection.span), (resources, span), "{name}");
        assert_eq!((selection.states, trace.unit()), (states.map(str::to_owned).into(), unit));
    }
}

#[test]
fn a_dump_may_have_decimal_commas_and_be_one_of_pj_dump_csvs_files() {
    let states = "State;Container;Type;Start;End;Duration;Imbrication;Value\n\
                  State;a;T;0,500;1,250;0,750;0,000;x\n";
    let folder = folder_of(&[("t.state.csv", states), ("t.link.csv", "Link;a\n")]);
    assert_eq!(select(&folder).unwrap().1.span, [0.5, 1.25]);
}

#[test]
fn only_starvz_may_have_more_fields_than_names() {
    let folder = folder_of(&[("t.csv", "ResourceId,Start,End,Value\nCPU0,1,5,2,5,x\n")]);
    assert_refused(select(&folder), "t.csv:2: \"5\" follows the header's 4 columns");
}
