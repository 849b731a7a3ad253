//! Comparisons and explanations.

use serde_json::{Value, json};
use smart::ErrorKind;
use smart::diagnosis::{Answer, Compared};
use smart_diagnose::{Explanation, Grouping, Table, Words};

use super::{Output, table};

pub(crate) fn comparison(Answer { value, page }: &Answer<Compared>) -> Output {
    match value {
        Compared::Traces(traces) => output(json!(traces), traces.words(), page.as_ref()),
        Compared::Runs(runs, skipped) => {
            let mut json = json!(runs);
            json["skipped"] = json!(skipped);
            let failure = (!skipped.is_empty()).then_some(ErrorKind::BadInput);
            let words = runs.grouping.as_ref().map_or_else(|| runs.words(), Grouping::words);
            output(json, words, page.as_ref()).failing(failure)
        }
    }
}

pub(crate) fn explanation(Answer { value, page }: &Answer<Explanation>) -> Output {
    output(json!(value), value.words(), page.as_ref())
}

fn output(mut json: Value, Words { sentences, tables }: Words, page: Option<&String>) -> Output {
    let mut paragraphs = vec![sentences.join("\n")];
    for Table { title, header, text_columns, rows } in tables {
        paragraphs.push(format!("{title}\n{}", table(header, text_columns, rows.into_iter())));
    }
    paragraphs.extend(page.map(|page| format!("open {page}")));
    json["sentences"] = json!(sentences);
    json["page"] = json!(page);
    Output::streamed(json, paragraphs.join("\n\n"))
}
