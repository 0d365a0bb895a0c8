//! An explanation for a terminal.

use std::fmt::{self, Display, Formatter};

use super::Explanation;
use super::outline::{Note, Section};

const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 17;

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.title)?;
        self.sections.iter().try_for_each(|section| self.section(f, section))
    }
}

impl fmt::Debug for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Explanation {
    fn section(&self, f: &mut Formatter<'_>, section: &Section) -> fmt::Result {
        let margin = "    ".repeat(section.depth);
        if !section.title.is_empty() {
            write!(f, "\n\n{margin}{}", section.title)?;
        }
        let indentation = |text: &str| text.len() - text.trim_start_matches(' ').len();
        let common = section.lines.iter().map(|&at| indentation(self.files.line(at))).min();
        let places = section.lines.iter().map(|&at| (self.files.place([at]), self.files.line(at)));
        let width = places.clone().map(|(place, _)| place.chars().count()).max().unwrap_or(0);
        for (place, code) in places {
            write!(f, "\n{margin}  {place:<width$} | {}", &code[common.unwrap_or(0)..])?;
        }
        for (label, text) in &section.facts {
            paragraph(f, &margin, label, text)?;
        }
        for Note { label, reason, advice } in &section.notes {
            paragraph(f, &margin, label, &format!("because {reason}. {advice}"))?;
        }
        Ok(())
    }
}

fn paragraph(f: &mut Formatter<'_>, margin: &str, label: &str, text: &str) -> fmt::Result {
    let (mut label, mut column) = (Some(label), WIDTH);
    for word in text.split_whitespace() {
        if column + 1 + word.len() > WIDTH {
            let start = format!("{margin}  {:<1$}", label.take().unwrap_or(""), LABEL_WIDTH - 1);
            write!(f, "\n{start}")?;
            column = start.len();
        }
        write!(f, " {word}")?;
        column += 1 + word.len();
    }
    Ok(())
}
