//! The page around the charts.

use crate::palette::Palette;
use crate::text::{escaped, prose};
use crate::{Chart, Report, Section, Table, bars, lines};

pub const NO_DATA: &str = "<p class=\"axis\">No data.</p>";
const STYLE: &str = include_str!("style.css");
/// A fact longer than this, such as a command, takes a row of its own.
const LONGEST_SHORT_FACT: usize = 72;

/// The whole page. The same report gives the same bytes.
pub fn render(report: &Report) -> String {
    let palette = Palette::of(report);
    let title = escaped(&report.title);
    let chart = |chart: &Chart| match chart {
        Chart::Bars { title, unit, bars } => bars::draw(title, *unit, bars, &palette),
        Chart::Lines { title, x, y, series } => lines::draw(title, x, y, series, &palette),
    };
    let group = |charts: &[Chart]| {
        // Rows of three would leave the last of four alone.
        let class = if charts.len() == 4 { "charts pairs" } else { "charts" };
        format!("<section class=\"{class}\">\n{}</section>\n", charts.iter().map(chart).collect::<String>())
    };
    let are_bars = |a: &Chart, b: &Chart| matches!((a, b), (Chart::Bars { .. }, Chart::Bars { .. }));
    let charts: String = report.charts.chunk_by(are_bars).map(group).collect();
    let section = |Section { title, table: own, problems, remarks }: &Section| {
        let lines = |class: &str, all: &[String]| {
            String::from_iter(all.iter().map(|it| format!("<p class=\"{class}\">{}</p>\n", escaped(it))))
        };
        format!(
            "<h2>{}</h2>\n{}{}{}",
            escaped(title),
            table(own, &palette),
            lines("problem", problems),
            lines("remark", remarks)
        )
    };
    let sections: String = report.sections.iter().map(section).collect();
    let notes = match &report.notes[..] {
        [] => String::new(),
        notes => format!("<h2>Definitions</h2>\n{}", terms("notes", notes)),
    };
    // The policy makes the browser hold the page to its promise of no script and no network.
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n<main>\n<h1>{title}</h1>\n\
         {}{}{charts}{sections}{notes}</main>\n</body>\n</html>\n",
        terms("facts", &report.facts),
        table(&report.table, &palette),
    )
}

fn terms(class: &str, terms: &[(String, String)]) -> String {
    let one = |(term, meaning): &(String, String)| {
        let long = if meaning.chars().count() > LONGEST_SHORT_FACT { " class=\"long\"" } else { "" };
        format!("<div{long}><dt>{}</dt><dd>{}</dd></div>\n", prose(term), prose(meaning))
    };
    match terms {
        [] => String::new(),
        _ => format!("<dl class=\"{class}\">\n{}</dl>\n", terms.iter().map(one).collect::<String>()),
    }
}

fn table(table: &Table, palette: &Palette<'_>) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    // Figures line up at the right. Their units, such as `min`, are shorter than words.
    let has_word = |cell: &String| cell.split(|c: char| !c.is_alphabetic()).any(|letters| letters.len() > 3);
    let class =
        |at: usize| if table.rows.iter().filter_map(|row| row.get(at)).any(has_word) { " class=\"words\"" } else { "" };
    let classes =
        Vec::from_iter((0..table.rows.iter().map(Vec::len).fold(table.headings.len(), usize::max)).map(class));
    let heading = |(text, class): (&String, &&str)| format!("<th scope=\"col\"{class}>{}</th>", escaped(text));
    let headings: String = table.headings.iter().zip(&classes).map(heading).collect();
    let row = |cells: &Vec<String>| {
        let Some((label, cells)) = cells.split_first() else { return String::new() };
        let key = palette.classes(label).map_or(String::new(), |classes| format!("<i class=\"{classes}\"></i>"));
        let cells: String =
            cells.iter().zip(&classes[1..]).map(|(cell, class)| format!("<td{class}>{}</td>", escaped(cell))).collect();
        format!("<tr><th scope=\"row\">{key}{}</th>{cells}</tr>\n", escaped(label))
    };
    let rows: String = table.rows.iter().map(row).collect();
    format!("<div class=\"table\"><table>\n<thead><tr>{headings}</tr></thead>\n<tbody>\n{rows}</tbody></table></div>\n")
}
