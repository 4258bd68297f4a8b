//! Recognizes the first column of row names for which R's `write.table` writes no header cell.

use super::{Dialect, is_number};
use csv::StringRecord;
use rustc_hash::FxHashSet;

/// Whether the `body` rows have one cell more than the header, and that cell is a row name.
/// Otherwise the extra cell is more likely to come from an unquoted separator.
pub(super) fn has_row_names(
    header_length: usize,
    body: &[(u32, StringRecord)],
    dialect: Dialect,
) -> bool {
    let rows = || body.iter().map(|(_, record)| record);
    let long_row_count = rows().filter(|record| record.len() == header_length + 1).count();
    let mut names = FxHashSet::default();
    if 2 * long_row_count <= body.len() || !rows().all(|record| names.insert(&record[0])) {
        return false;
    }
    let is_blank_separated = matches!(dialect.separator, Some(b' ' | b'\t'));
    if is_blank_separated && dialect.quotes_first_cell {
        return true;
    }
    let fills_last_cell =
        |record: &StringRecord| record.get(header_length).is_some_and(|cell| !cell.is_empty());
    if body.len() < 2 || header_length < 2 || !rows().all(fills_last_cell) {
        return false;
    }
    if rows().zip(1..).all(|(record, number)| record[0].parse() == Ok(number)) {
        // `1 200` may be one number.
        return dialect.separator != Some(b' ') || !rows().all(may_contain_split_number);
    }
    // A label of two words would continue in the second cell.
    is_blank_separated && rows().all(|record| !is_number(&record[0]) && is_number(&record[1]))
}

fn may_contain_split_number(record: &StringRecord) -> bool {
    let cells = Vec::from_iter(record.iter().skip(1));
    cells.array_windows().any(|[left, right]| is_number(&format!("{left} {right}")))
}
