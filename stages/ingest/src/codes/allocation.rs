//! The allocation file: line n has the workload slots of job n, by rank.

use smart_core::Error;

use crate::fields::{Fields, lines};
use crate::files::{Folder, InputFile};
use crate::topology::MAX_TERMINALS;

/// By job, its slots, from the one file with `alloc` in its name, in the folder or else `above` it.
/// Empty if there is none.
pub(crate) fn find(
    folder: &Folder,
    above: &[InputFile],
    ranks: &[usize],
) -> Result<Vec<Vec<u32>>, Error> {
    let is_named =
        |file: &&InputFile| file.base_name().to_lowercase().contains("alloc") && !file.is_copy();
    let mut named = Vec::from_iter(folder.files.iter().filter(is_named));
    if named.is_empty() {
        named.extend(above.iter().filter(is_named));
    }
    // Those in a folder within, such as the results of a search, do not compete with one at the top.
    if named.iter().any(|file| !file.name.contains('/')) {
        named.retain(|file| !file.name.contains('/'));
    }
    match named[..] {
        [] => Ok(Vec::new()),
        [file] => read(&file.clone().recognised()?, ranks),
        [first, second, ..] => {
            let cause = format!("both {} and {} could be the allocation", first.name, second.name);
            Err(Error::bad_input(cause)
                .with_advice("keep only one with `alloc` in its name")
                .at(&folder.location))
        }
    }
}

pub(crate) fn read(file: &InputFile, ranks: &[usize]) -> Result<Vec<Vec<u32>>, Error> {
    let content = file.read_all()?;
    let mut jobs = Vec::new();
    for (line, &ranks) in lines(&content, 0).filter(|line| line.text[0] != b'#').zip(ranks) {
        let mut fields = Fields::new(line.text, b' ');
        let slots =
            (0..ranks).map(|rank| fields.id(&format!("the node of rank {rank}"), MAX_TERMINALS));
        jobs.push(
            slots
                .collect::<Result<_, _>>()
                .map_err(|cause| file.error_in_line(line.offset, cause))?,
        );
    }
    if jobs.len() < ranks.len() {
        return Err(file.error(format!("it places {} of the {} jobs", jobs.len(), ranks.len())));
    }
    Ok(jobs)
}
