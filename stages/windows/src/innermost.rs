//! States that overlap on one resource. Each instant counts once, for the state that began last.

use smart_ingest::traces::Record;

/// The parts of one resource's records that no later state covers, in the order of time.
pub(crate) fn innermost(mut records: Vec<Record>) -> Vec<Record> {
    // Of two that begin together, the shorter lies within the other.
    records.sort_by(|a, b| {
        a.start.total_cmp(&b.start).then(b.end.total_cmp(&a.end)).then(a.depth.cmp(&b.depth))
    });
    let mut parts = Vec::new();
    let mut open: Vec<Record> = Vec::new();
    let mut now = f64::NEG_INFINITY;
    for next in records.into_iter().map(Some).chain([None]) {
        let until = next.map_or(f64::INFINITY, |record| record.start);
        while let Some(&top) = open.last() {
            let end = top.end.min(until);
            if end > now {
                parts.push(Record { start: now, end, amount: end - now, ..top });
                now = end;
            }
            if top.end > until {
                break;
            }
            open.pop();
        }
        now = until;
        open.extend(next);
    }
    parts
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn each_instant_belongs_to_the_open_state_that_began_last() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for count in (1..12).cycle().take(500) {
            let mut records = Vec::new();
            for depth in 0..count {
                let start = f64::from(random.random_range(0..12));
                let amount = f64::from(random.random_range(0..8));
                records.push(Record {
                    resource: 0,
                    state: Some(depth),
                    depth,
                    start,
                    end: start + amount,
                    amount,
                });
            }
            let parts = innermost(records.clone());
            for instant in (0..20).map(|at| f64::from(at) + 0.5) {
                let holds = |record: &&Record| (record.start..record.end).contains(&instant);
                let open = records.iter().filter(holds);
                let last = open.max_by_key(|it| (it.start as i32, -it.end as i32, it.depth));
                assert!(parts.iter().filter(holds).map(|it| it.state).eq(last.map(|it| it.state)));
            }
        }
    }
}
