//! Line charts. Marks are placed in percentages and only the lines are stretched, so text keeps its size at any width.

use crate::Axis;
use crate::page::NO_DATA;
use crate::palette::Palette;
use crate::scale::{Scale, is_drawn};
use crate::text::escaped;
use crate::thin::{Point, thin};

/// The side of the square in which lines are drawn before they are stretched.
const SIDE: f64 = 1000.0;
/// On a narrow screen, an axis with more marks than this shows every other one.
const MARKS_ON_A_PHONE: usize = 5;
/// In characters. Most charts need no more, so their x axes line up.
const NARROWEST_MARGIN: usize = 5;

pub fn draw(title: &str, x: &Axis, y: &Axis, series: &[(String, Vec<Point>)], palette: &Palette<'_>) -> String {
    let title = escaped(title);
    let is_drawn = |point: &&Point| is_drawn(point.0) && is_drawn(point.1);
    let all = series.iter().flat_map(|(_, points)| points).filter(is_drawn);
    if all.clone().next().is_none() {
        return format!("<figure><figcaption>{title}</figcaption>{NO_DATA}</figure>\n");
    }
    let across = Scale::new(x.unit, all.clone().map(|point| point.0), false);
    let up = Scale::new(y.unit, all.map(|point| point.1), true);

    let (mut legend, mut bands, mut lines) = (String::new(), String::new(), String::new());
    for (label, points) in series {
        let (name, classes) = (escaped(label), palette.classes(label).unwrap_or_default());
        legend += &format!("<label class=\"{classes}\"><input type=\"checkbox\" checked>{name}</label>");
        let thinned = thin(points.iter().filter(is_drawn).map(|&(x, y)| (across.place(x), up.place(y))).collect());
        // The first series is drawn last, on top of the others.
        if !thinned.band.is_empty() {
            bands.insert_str(0, &format!("<path class=\"band {classes}\" d=\"{}Z\"/>\n", path(&thinned.band)));
        }
        if !thinned.line.is_empty() {
            let (dot, d) = (if thinned.line.len() == 1 { " dot" } else { "" }, path(&thinned.line));
            lines.insert_str(
                0,
                &format!("<path class=\"line {classes}{dot}\" d=\"{d}h0\"><title>{name}</title></path>\n"),
            );
        }
    }
    let averaged = if bands.is_empty() {
        ""
    } else {
        "<small>Lines are local means; shading spans the values behind them.</small>"
    };
    let margin = up.ticks.iter().map(|(_, label)| label.chars().count()).fold(NARROWEST_MARGIN, usize::max) + 2;
    format!(
        "<figure><div class=\"head\"><figcaption>{title}</figcaption>\
         <div class=\"legend\">{legend}</div></div>\n\
         <p class=\"axis\">{}</p><div class=\"plot\" style=\"margin-left:{margin}ch\">\
         <svg role=\"img\" aria-label=\"{title}\">\n{}\
         <svg viewBox=\"0 0 {SIDE} {SIDE}\" preserveAspectRatio=\"none\">\n{bands}{lines}</svg></svg></div>\n\
         <p class=\"axis foot\">{averaged}<span>{}</span></p></figure>\n",
        escaped(&y.label),
        grid(&across, &up),
        escaped(&x.label),
    )
}

fn grid(across: &Scale, up: &Scale) -> String {
    let rows = up.ticks.iter().map(|(mark, label)| {
        let at = format!("{:.2}%", (1.0 - up.place(*mark)) * 100.0);
        format!(
            "<line x2=\"100%\" y1=\"{at}\" y2=\"{at}\"/><text class=\"y\" x=\"-8\" y=\"{at}\" dy=\"4\">{label}</text>\n"
        )
    });
    let columns = across.ticks.iter().enumerate().map(|(number, (mark, label))| {
        let at = format!("{:.2}%", across.place(*mark) * 100.0);
        let class = if across.ticks.len() > MARKS_ON_A_PHONE && number % 2 == 1 { "x minor" } else { "x" };
        format!(
            "<line x1=\"{at}\" x2=\"{at}\" y2=\"100%\"/><text class=\"{class}\" x=\"{at}\" y=\"100%\" dy=\"18\">{label}</text>\n"
        )
    });
    rows.chain(columns).collect()
}

fn path(points: &[Point]) -> String {
    let pairs: Vec<_> = points.iter().map(|(x, y)| format!("{:.1} {:.1}", x * SIDE, (1.0 - y) * SIDE)).collect();
    format!("M{}", pairs.join(" "))
}
