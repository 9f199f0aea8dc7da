//! The rendered page.

use closeranks_web::{Axis, Chart, Report, Table, Unit, render};

const UNITS: [Unit; 4] = [Unit::Share, Unit::Seconds, Unit::Count, Unit::Ratio];

fn axis(unit: Unit) -> Axis {
    Axis { label: "axis".into(), unit }
}

fn bars(unit: Unit, bars: &[(&str, f64)]) -> Chart {
    Chart::Bars { title: "bars".into(), unit, bars: bars.iter().map(|&(label, value)| (label.into(), value)).collect() }
}

fn line(x: Axis, y: Axis, label: &str, points: Vec<(f64, f64)>) -> Chart {
    Chart::Lines { title: "lines".into(), x, y, series: vec![(label.into(), points)] }
}

/// The page without its style sheet.
fn body(charts: Vec<Chart>) -> String {
    between(&render(&Report { charts, ..Report::default() }), "<body>", "</body>").concat()
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> Vec<&'a str> {
    text.split(open).skip(1).filter_map(|rest| Some(rest.split_once(close)?.0)).collect()
}

fn x_marks(page: &str) -> Vec<&str> {
    between(page, "dy=\"18\">", "<")
}

#[test]
fn users_text_is_escaped_everywhere_and_nothing_is_loaded() {
    let text = || String::from("<q x=\"'>&\u{1b}\u{202e}");
    let axis = || Axis { label: text(), unit: Unit::Count };
    let page = render(&Report {
        title: text(),
        facts: vec![(text(), text())],
        table: Table { headings: vec![text()], rows: vec![vec![text(), text()], vec![]] },
        charts: vec![
            Chart::Bars { title: text(), unit: Unit::Count, bars: vec![(text(), 1.0)] },
            Chart::Lines { title: text(), x: axis(), y: axis(), series: vec![(text(), vec![(0.0, 0.0)])] },
        ],
        sections: vec![closeranks_web::Section {
            title: text(),
            table: Default::default(),
            problems: vec![text()],
            remarks: vec![text()],
        }],
        notes: vec![(text(), format!("`{}`", text()))],
    });
    for absent in ["<q", "x=\"'", "\u{1b}", "\u{202e}", "<script", "http:", "https:", "url(", "src=", "href="] {
        assert!(!page.contains(absent), "{absent}");
    }
    assert!(page.contains("<code>&lt;q x=&quot;&#39;&gt;&amp;"));
}

#[test]
fn a_label_keeps_its_colour_across_charts_and_the_table() {
    let count = || axis(Unit::Count);
    let page = render(&Report {
        table: Table { headings: vec![], rows: vec![vec!["b".into()]] },
        charts: vec![bars(Unit::Count, &[("a", 1.0), ("b", 2.0)]), line(count(), count(), "b", vec![(0.0, 0.0); 2])],
        ..Report::default()
    });
    for wanted in ["<i class=\"c1\"></i>b", ">b</span><svg class=\"c1\"", "class=\"line c1\""] {
        assert!(page.contains(wanted), "{wanted}");
    }
}

#[test]
fn bars_start_at_zero_and_show_their_values_in_units() {
    let page = body(vec![
        bars(Unit::Share, &[("a", 0.862)]),
        bars(Unit::Seconds, &[("a", 0.0), ("b", 90.0), ("c", 9000.0), ("d", 900_000.0)]),
        bars(Unit::Ratio, &[("a", 1.034), ("b", f64::NAN)]),
        bars(Unit::Count, &[("a", 1_234_567.0)]),
    ]);
    assert_eq!(between(&page, "<b>", "<"), ["86.2%", "0 s", "1.5 min", "2.5 h", "250 h", "1.034×", "–", "1,234,567"]);
    assert_eq!(between(&page, "width=\"", "%")[..5], ["86.20", "0.00", "0.01", "1.00", "100.00"]);
}

#[test]
fn axes_have_round_marks_and_lines_land_on_them() {
    let share = || axis(Unit::Share);
    let page = body(vec![line(axis(Unit::Seconds), share(), "a", vec![(0.0, 0.25), (86_400.0, 1.000_000_01)])]);
    assert_eq!(x_marks(&page), ["0", "4 h", "8 h", "12 h", "16 h", "20 h", "24 h"]);
    assert_eq!(between(&page, "dy=\"4\">", "<"), ["0%", "20%", "40%", "60%", "80%", "100%"]);
    assert_eq!(between(&page, " d=\"", "h"), ["M0.0 750.0 1000.0 0.0"]);
}

#[test]
fn a_long_series_is_thinned_and_keeps_its_peak() {
    let points = (0..200_000).map(|at| (f64::from(at), if at == 77_777 { 100.0 } else { f64::from(at % 2) })).collect();
    let page = body(vec![line(axis(Unit::Count), axis(Unit::Count), "a", points)]);
    assert!(page.len() < 10_000, "{} bytes", page.len());
    assert!(between(&page, "class=\"band c0\" d=\"", "Z")[0].contains(" 0.0 "));
}

#[test]
fn odd_values_draw_no_nonsense() {
    let values = [0.0, -3.0, 1e-300, 0.5, 7.0, 1e29, -1e29, f64::MAX, f64::INFINITY, f64::NAN];
    for unit in UNITS {
        for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
            let lines = line(axis(unit), axis(unit), "a", vec![(a, a), (b, b)]);
            let page = body(vec![bars(unit, &[("a", a), ("b", b)]), bars(unit, &[]), lines]);
            assert!(!page.contains("NaN") && !page.contains("inf") && page.len() < 10_000, "{a}, {b}: {page}");
        }
    }
}

#[test]
fn words_are_set_left_and_small_counts_alike() {
    let rows = vec![vec!["a".into(), "2 racks".into(), "1.5 min".into()]];
    let page = closeranks_web::render(&Report { table: Table { headings: vec![], rows }, ..Report::default() });
    assert!(page.contains("<td class=\"words\">2 racks</td><td>1.5 min</td>"));
    assert_eq!(between(&body(vec![bars(Unit::Count, &[("a", 1.8), ("b", 0.7)])]), "<b>", "<"), ["1.80", "0.70"]);
}
