//! An explanation as HTML, which needs no script and loads nothing.

use std::collections::BTreeMap;

use tilery_program::Origin;

use super::outline::{Note, Section};
use super::{Explanation, picture};

const TONES: [&str; 6] = ["#2f74c0", "#2a8c62", "#8a58c4", "#c2477b", "#1d8a99", "#7d7f1f"];
/// The listing shows this many lines before those that do work, where loop headers are.
const CONTEXT: u32 = 3;
const MAX_BADGES: usize = 4;

impl Explanation {
    /// A self-contained page.
    pub fn html(&self) -> String {
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta name=\"color-scheme\" content=\"light dark\">\n<title>{}</title>\n</head>\n\
             <body style=\"margin: 1.5em\">\n{}</body>\n</html>\n",
            escape(&self.title),
            self.html_fragment()
        )
    }

    /// The same, to put inside another page. Its styles apply to nothing else.
    pub fn html_fragment(&self) -> String {
        let (style, title) = (include_str!("style.css"), escape(&self.title));
        let (summary, listing) = (facts(&self.sections[0]), self.listing());
        let sections: String = self.sections[1..].iter().map(|it| self.card(it)).collect();
        format!(
            "<div class=\"tilery\">\n<style>\n{style}</style>\n<h1>{title}</h1>\n\
             {summary}{listing}{sections}</div>\n"
        )
    }

    /// The source, with the passes that each line is in.
    fn listing(&self) -> String {
        let mut shown = BTreeMap::<Origin, Option<Vec<usize>>>::new();
        for section in &self.sections {
            for &at in &section.lines {
                shown.entry(at).or_default().get_or_insert_default().extend(section.number);
                let before = (at.line.saturating_sub(CONTEXT).max(1)..at.line).rev();
                let before = before.map(|line| Origin { line, ..at });
                for earlier in before.take_while(|&it| !self.files.line(it).is_empty()) {
                    shown.entry(earlier).or_default();
                }
            }
        }
        let (mut rows, mut last) = (String::new(), None::<Origin>);
        for (&at, passes) in &shown {
            if last.is_none_or(|last| last.file != at.file) {
                rows += &format!("<div class=\"file\">{}</div>", escape(self.files.name(at.file)));
            } else if last.is_some_and(|last| last.line + 1 < at.line) {
                rows += "<div class=\"file\"> </div>";
            }
            rows += &self.row(at, passes.as_deref());
            last = Some(at);
        }
        if rows.is_empty() { rows } else { format!("<div class=\"source\">{rows}</div>\n") }
    }

    fn row(&self, at: Origin, passes: Option<&[usize]>) -> String {
        let (class, passes) = passes.map_or(("idle", &[][..]), |passes| ("used", passes));
        let badge =
            |&it: &usize| format!("<span class=\"badge\" style=\"{}\">{it}</span>", tone(Some(it)));
        let badges: String = passes.iter().take(MAX_BADGES).map(badge).collect();
        let more = if passes.len() > MAX_BADGES { "…" } else { "" };
        let (tone, code) = (tone(passes.first().copied()), escape(self.files.line(at)));
        format!(
            "<div>{badges}{more}</div><div class=\"number\">{}</div>\
             <div class=\"{class}\" style=\"{tone}\">{code}</div>\n",
            at.line
        )
    }

    fn card(&self, section: &Section) -> String {
        let (title, place) = (escape(&section.title), self.files.place(section.lines.clone()));
        let figures = section.tiles.as_ref().map(|(tiles, time)| picture::figures(tiles, *time));
        format!(
            "<section style=\"margin-left: {}em; {}\">\n<h2>{title} <small>{}</small></h2>\n\
             {}{}</section>\n",
            2 * section.depth,
            tone(section.number),
            escape(&place),
            facts(section),
            figures.unwrap_or_default()
        )
    }
}

fn facts(section: &Section) -> String {
    let fact =
        |(label, text): &(&str, String)| format!("<dt>{label}</dt><dd>{}</dd>\n", escape(text));
    let note = |Note { label, reason, advice }: &Note| {
        let (reason, advice) = (with_code(reason), with_code(advice));
        format!("<dt class=\"missed\">{label}</dt><dd>because {reason}.<br>{advice}</dd>\n")
    };
    let rows: String =
        section.facts.iter().map(fact).chain(section.notes.iter().map(note)).collect();
    format!("<dl>\n{rows}</dl>\n")
}

fn tone(pass: Option<usize>) -> String {
    pass.map(|number| format!("--tone: {}", TONES[(number - 1) % TONES.len()])).unwrap_or_default()
}

fn with_code(text: &str) -> String {
    let part = |(at, part)| match at % 2 {
        0 => escape(part),
        _ => format!("<code>{}</code>", escape(part)),
    };
    text.split('`').enumerate().map(part).collect()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
