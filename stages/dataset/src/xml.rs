//! The XML of S3's answers, where the client does not give what we need of it.

use std::ops::Range;

use quick_xml::Reader;
use quick_xml::events::Event;

/// The content of the first `element`, as it is written there.
pub(crate) fn content<'a>(xml: &'a str, element: &str) -> Option<&'a str> {
    Some(&xml[find(xml, element)?.content])
}

/// The XML with a new text in the `field` of each `element`, or without the element where `new`
/// gives none.
pub(crate) fn rewritten(
    mut xml: &str,
    element: &str,
    field: &str,
    new: impl Fn(&str) -> Option<String>,
) -> String {
    // The reader's positions do not count a byte order mark.
    xml = xml.trim_start_matches('\u{feff}');
    let mut kept = String::with_capacity(xml.len());
    while let Some(Found { with_tags, .. }) = find(xml, element) {
        kept += &xml[..with_tags.start];
        let entry = &xml[with_tags.clone()];
        xml = &xml[with_tags.end..];
        let Some(Found { content, .. }) = find(entry, field) else {
            kept += entry;
            continue;
        };
        if let Some(text) = new(&entry[content.clone()]) {
            kept.extend([&entry[..content.start], &text, &entry[content.end..]]);
        }
    }
    kept + xml
}

/// The bytes of an element.
struct Found {
    with_tags: Range<usize>,
    content: Range<usize>,
}

/// None also where the XML is damaged, which the client then reports.
fn find(xml: &str, element: &str) -> Option<Found> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().allow_dangling_amp = true;
    // The text may begin within an outer element.
    reader.config_mut().allow_unmatched_ends = true;
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event().ok()? {
            Event::Start(tag) if tag.name().as_ref() == element.as_bytes() => {
                let content = reader.read_to_end(tag.name()).ok()?;
                return Some(Found {
                    with_tags: start..reader.buffer_position() as usize,
                    content: content.start as usize..content.end as usize,
                });
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_rewritten_or_dropped_and_all_else_stays() {
        let page = "\u{feff}<L><N>1</N><C><K> a&amp;b</K><S>2</S></C>\n<C><K>c/</K></C><C><K>d</K></C></L>";
        let found = rewritten(page, "C", "K", |key| (key != "c/").then(|| format!("{key}!")));
        assert_eq!(found, "<L><N>1</N><C><K> a&amp;b!</K><S>2</S></C>\n<C><K>d!</K></C></L>");
    }

    #[test]
    fn a_code_is_found_in_a_message_that_quotes_the_answer() {
        let message = "GET /?a=1&b=2 failed: <?xml version=\"1.0\"?><Error><Code>No</Code></Error>";
        assert_eq!(content(message, "Code"), Some("No"));
        assert_eq!(content("connection refused", "Code"), None);
    }
}
