//! Documentation in the format that the client supports.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use tower_lsp_server::ls_types::*;

use crate::state::State;

/// `formats` are those that the client has declared, in its order of preference.
pub(crate) fn render_markup(markdown: String, formats: Option<&[MarkupKind]>) -> MarkupContent {
    match formats {
        Some([MarkupKind::Markdown, ..]) => {
            MarkupContent { kind: MarkupKind::Markdown, value: markdown }
        }
        _ => MarkupContent { kind: MarkupKind::PlainText, value: render_plain_text(&markdown) },
    }
}

pub(crate) fn render_documentation(
    markdown: String,
    formats: Option<&[MarkupKind]>,
) -> Documentation {
    match render_markup(markdown, formats) {
        MarkupContent { kind: MarkupKind::PlainText, value } => Documentation::String(value),
        content => Documentation::MarkupContent(content),
    }
}

impl State {
    /// They also apply to the tooltips of inlay hints, which have no capability of their own.
    pub(crate) fn get_hover_formats(&self) -> Option<&[MarkupKind]> {
        self.capabilities.text_document.as_ref()?.hover.as_ref()?.content_format.as_deref()
    }

    pub(crate) fn get_completion_formats(&self) -> Option<&[MarkupKind]> {
        let completion = self.capabilities.text_document.as_ref()?.completion.as_ref()?;
        completion.completion_item.as_ref()?.documentation_format.as_deref()
    }

    pub(crate) fn get_signature_formats(&self) -> Option<&[MarkupKind]> {
        let signature_help = self.capabilities.text_document.as_ref()?.signature_help.as_ref()?;
        signature_help.signature_information.as_ref()?.documentation_format.as_deref()
    }
}

fn render_plain_text(markdown: &str) -> String {
    let mut text = String::new();
    let end_with = |text: &mut String, line_breaks: &str| {
        text.truncate(text.trim_end_matches('\n').len());
        text.push_str(line_breaks);
    };
    for event in Parser::new(markdown) {
        match event {
            Event::Text(part) | Event::Code(part) | Event::Html(part) | Event::InlineHtml(part) => {
                text.push_str(&part)
            }
            Event::Start(Tag::Item) => text.push_str("- "),
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Item) => {
                end_with(&mut text, "\n")
            }
            Event::End(TagEnd::Paragraph | TagEnd::CodeBlock | TagEnd::List(_)) => {
                end_with(&mut text, "\n\n")
            }
            _ => {}
        }
    }
    end_with(&mut text, "");
    text
}
