//! A classification of cells that is cheap enough to apply to every column.

use super::is_missing;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CellKind {
    Missing,
    /// Starts like a number, which includes dates and numbers with a unit.
    Numeric,
    Text,
}

impl CellKind {
    pub fn of(cell: &str) -> Self {
        // The common cases need no trimming. No word for a missing value has five characters.
        match cell.as_bytes() {
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => return Self::Numeric,
            [b'A'..=b'z', _, _, _, b'!'..=b'~', ..] => return Self::Text,
            _ => {}
        }
        let cell = cell.trim();
        let digits = cell.trim_start_matches(['-', '−', '+', '.', ',']);
        if digits.starts_with(|first: char| first.is_ascii_digit()) {
            Self::Numeric
        } else if is_missing(cell) {
            Self::Missing
        } else {
            Self::Text
        }
    }
}
