//! Reads the properties of an `.xlsx` package that calamine does not expose.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use std::error::Error;
use std::io::{BufReader, Cursor};
use zip::ZipArchive;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub(super) struct SheetProperties {
    /// The numbers, from 1, of the rows that are hidden manually, by a filter or by an outline.
    pub hidden_rows: Vec<u32>,
    /// Libraries that write workbooks request a calculation on load, and save 0 for each formula.
    pub was_never_calculated: bool,
}

pub(super) fn read_sheet_properties(bytes: &[u8], sheet: &str) -> Result<SheetProperties> {
    let mut package = Package(ZipArchive::new(Cursor::new(bytes))?);
    let workbook_path = package.resolve_relationship("", |element| {
        get_attribute(element, "Type").is_some_and(|kind| kind.ends_with("/officeDocument"))
    })?;
    let (mut sheet_id, mut was_never_calculated) = (None, false);
    package.visit_elements(&workbook_path, |element| match element.local_name().as_ref() {
        "sheet" if get_attribute(element, "name").as_deref() == Some(sheet) => {
            sheet_id = get_attribute(element, "id");
        }
        "calcPr" => was_never_calculated = has_flag(element, "fullCalcOnLoad"),
        _ => {}
    })?;
    let sheet_path = package
        .resolve_relationship(&workbook_path, |element| get_attribute(element, "Id") == sheet_id)?;
    let (mut hidden_rows, mut number) = (Vec::new(), 0u32);
    package.visit_elements(&sheet_path, |element| {
        if element.local_name().as_ref() == "row" {
            let explicit_number = get_attribute(element, "r").and_then(|text| text.parse().ok());
            number = explicit_number.unwrap_or(number.saturating_add(1));
            let height = get_attribute(element, "ht").and_then(|text| text.parse().ok());
            hidden_rows
                .extend((has_flag(element, "hidden") || height == Some(0.0)).then_some(number));
        }
    })?;
    Ok(SheetProperties { hidden_rows, was_never_calculated })
}

struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

impl Package<'_> {
    /// The path of the part to which the selected relationship of the part at `source` points.
    fn resolve_relationship(
        &mut self,
        source: &str,
        is_selected: impl Fn(&BytesStart) -> bool,
    ) -> Result<String> {
        let (directory, name) = source.split_at(source.rfind('/').map_or(0, |slash| slash + 1));
        let (path, mut target) = (format!("{directory}_rels/{name}.rels"), None);
        self.visit_elements(&path, |element| {
            if target.is_none() && is_selected(element) {
                target = get_attribute(element, "Target");
            }
        })?;
        let target = target.ok_or_else(|| format!("{path} lacks a relationship"))?;
        Ok(target.strip_prefix('/').map_or_else(|| format!("{directory}{target}"), str::to_owned))
    }

    fn visit_elements(&mut self, path: &str, mut visit: impl FnMut(&BytesStart)) -> Result<()> {
        // Part names are case-insensitive, and some writers separate them with backslashes.
        let is_match = |name: &str| name.replace('\\', "/").eq_ignore_ascii_case(path);
        let index = self.0.file_names().position(|name| name.is_ok_and(|name| is_match(&name)));
        let part = self.0.by_index(index.ok_or_else(|| format!("{path} is missing"))?)?;
        let (mut reader, mut buffer) = (Reader::from_reader(BufReader::new(part)), Vec::new());
        reader.config_mut().check_end_names = false;
        loop {
            match reader.read_event_into(&mut buffer)? {
                Event::Start(element) | Event::Empty(element) => visit(&element),
                Event::Eof => return Ok(()),
                _ => {}
            }
            buffer.clear();
        }
    }
}

fn get_attribute(element: &BytesStart, local_name: &str) -> Option<String> {
    let mut attributes = element.attributes();
    let mut attributes = attributes.with_checks(false).flatten();
    let attribute =
        attributes.find(|attribute| attribute.key.local_name().as_ref() == local_name)?;
    Some(attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}

fn has_flag(element: &BytesStart, local_name: &str) -> bool {
    matches!(get_attribute(element, local_name).as_deref(), Some("1" | "true"))
}
