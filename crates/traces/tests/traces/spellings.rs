//! One trace, as different programs and people save it.

use std::io::Write;

use crate::support::{jobs, read, shape, trace};

const PLAIN: &str = "id,submit,duration,gpus\na,0,1500.5,8\nb,60,20,1\n";

#[test]
fn surroundings_and_separators_change_nothing() {
    let wanted = trace(PLAIN, "");
    for text in [
        "id;submit;duration;gpus\na;0;1.500,5;8\nb;60;20;1",
        "sep=;\r\nid;submit;duration;gpus;;\r\na;0;1 500,5;8;;\r\n;;;;;\r\nb;60;20;1;;\r\n",
        "\u{feff}id\tsubmit\tduration\tgpus\ra\t0\t1500.5\t8\rb\t60\t20\t1\r",
        "Jobs by submit time, duration and GPUs,,,\n\nid,submit,duration,gpus\na,0,\"1,500.5\",8\nb,60,20,1\nTotal,60,1520.5,9\n",
        "# id,submit,duration,gpus\nid,submit,duration,gpus\n# one,\"two\nb,60,20,1\n#c,5,5,5\na,0,1500.5,8\nExported on Monday\n",
        "```\n| id | submit | duration | gpus |\n|---|---:|---|---|\n| a | 0 | 1500.5 | 8 |\n| b | 60 | 20 | 1 |\n```\n",
        "id   submit  duration  gpus\na         0    1500.5     8\nb        60        20     1\n",
        "\"id\", \"submit\", \"duration\", \"gpus\"\n\"a\", \"0\", \"1.5005e3\", \"8.0\"\nb, +60, ２０, 1\n",
        "id,submit,duration,gpus\na,0,1500.5,8\nid,submit,duration,gpus\nb,60,20,1\n",
        "# id,submit,duration,gpus\na,0,1500.5,8\nb,60,20,1\n",
        "id,submit,duration,gpus\n,(min),(s),\na,0,1500.5,8\nb,1,20,1\n",
    ] {
        let got = trace(text, "");
        assert_eq!((&got.jobs, got.skipped.len()), (&wanted.jobs, 0), "{text}");
    }
}

#[test]
fn a_closing_total_is_left_out_with_a_note() {
    let got = trace(&format!("{PLAIN}Total,60,1520.5,9\n"), "");
    assert_eq!(got.jobs.len(), 2);
    assert!(got.notes.contains(&"line 4 is taken for a total or a footnote, not a job".to_owned()), "{:?}", got.notes);
}

#[test]
fn encodings_and_gzip_change_nothing() {
    let text = PLAIN.replace("\na,", "\né,");
    let gzip = |part: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(part.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let files: [Vec<u8>; 5] = [
        [gzip(&text[..9]), gzip(&text[9..])].concat(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.chars().map(|c| c as u8).collect(),
    ];
    for bytes in files {
        assert_eq!(read(bytes, "").unwrap(), trace(&text, ""));
    }
    let error = read(&gzip(&text)[..30], "").unwrap_err();
    assert!(error.cause.contains("cannot unpack"), "{error}");
}

#[test]
fn dates_in_many_spellings() {
    // From 31 January 2024 at 00:30 to 1 March at 13:00, over a leap day.
    for (first, second) in [
        ("2024-01-31T00:30:00Z", "2024-03-01T14:00:00.000+01:00"),
        ("2024-01-31 00:30:00 UTC", "2024-03-01 07:30:00 -0530"),
        ("2024/1/31 0:30", "2024/3/1 13:00"),
        ("1/31/2024 12:30 AM", "3/1/2024 1:00:00 PM"),
        ("31/01/24 00:30", "01/03/24 13:00"),
        ("31.01.2024 00:30", "01.03.2024 13:00"),
        ("31-Jan-24 00:30", "01-Mar-24 13:00"),
        ("January 31st, 2024 at 12:30 am", "March 1, 2024, 1:00 pm"),
        ("Wed Jan 31 00:30:00 2024", "Fri, 01 Mar 2024 13:00:00 GMT"),
        ("Tue Jan 30 16:30:00 PST 2024", "2024-03-01 14:00:00 CET"),
        ("2024-01-31 08:30:00 +0800 CST", "01/Mar/2024:13:00:00 +0000"),
        ("20240131T003000", "20240301130000"),
        ("1706661000", "1709298000"),
        ("1706661000000", "1709298000000"),
        ("1706661000000000000", "1709298000000000000"),
    ] {
        let text = format!("submit;duration;gpus\n{second};5;2\n{first};9;1\n");
        assert_eq!(jobs(&text, ""), [(0.0, 9.0, 1), (30.0 * 86_400.0 + 12.5 * 3600.0, 5.0, 2)], "{first}");
    }
}

#[test]
fn headings_may_say_that_they_are_a_job_s() {
    for header in ["job_arrival_time,job_run_time_s,job_gpus", "Task submitted,Task duration,GPUs used"] {
        assert_eq!(jobs(&format!("{header}\n0,5,2\n3,7,1\n"), ""), [(0.0, 5.0, 2), (3.0, 7.0, 1)], "{header}");
    }
}

#[test]
fn a_date_and_a_time_of_day_in_two_columns() {
    let text = "submit_date,submit_time,duration,gpus\n2026-01-01,23:00:00,5,1\n2026-01-02,01:00:00,5,1\n";
    assert_eq!(jobs(text, "")[1].0, 7200.0);
}

#[test]
fn run_times_in_many_spellings() {
    for length in
        ["95400", "26:30:00", "1-02:30:00", "1d2h30m", "26.5 h", "1 day, 2:30:00", "1 days 02:30:00", "P1DT2H30M"]
    {
        assert_eq!(jobs(&format!("submit;duration;gpus\n0;{length};1\n"), ""), [(0.0, 95_400.0, 1)], "{length}");
    }
}

#[test]
fn rows_named_with_a_hash_are_not_comments() {
    assert_eq!(shape(&trace("id,submit,duration,gpus\n#1,0,5,1\n#2,3,5,2\n", "")), [(0.0, 5.0, 1), (3.0, 5.0, 2)]);
}
