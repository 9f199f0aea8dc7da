//! The reader of delimited files, as other commands use it.

use closeranks_traces::table;

use crate::support::file;

#[test]
fn rows_know_their_lines_past_comments_and_cells_of_several_lines() {
    let file = file(
        "Runs\r\n\r\nID;Note;Step (s)\r\na;\"two\r\nlines; \"\"quoted\"\"\";1,5\r\n# gone\r\nb;5\" disk;n/a\r\nc;;x\r\n",
    );
    let table = table::read(file.path(), |cells| cells.contains(&"ID")).unwrap();
    let (rows, step): (Vec<_>, _) = (table.rows().collect(), table.column("step_s").unwrap());
    assert_eq!((table.header_line, rows.iter().map(|row| row.line()).collect()), (Some(3), vec![4, 7, 8]));
    assert_eq!([rows[0].cell(1), rows[1].cell(1), rows[1].cell(9)], ["two\nlines; \"quoted\"", "5\" disk", ""]);
    assert_eq!([rows[0].number(step), rows[1].number(step)], [Ok(Some(1.5)), Ok(None)]);
    assert!(rows[2].number(step).unwrap_err().to_string().ends_with(":8: `x` in column `Step (s)` is not a number"));
}

#[test]
fn a_missing_header_shows_the_likeliest_one() {
    let error = table::read(file("Title\nname,step\na,1\n").path(), |cells| cells.contains(&"id")).err().unwrap();
    assert_eq!(error.line, Some(2));
    assert!(error.cause.contains("`name,step`"), "{error}");
}
