//! What the tests ask about the dashboard that a browser shows.

use closeranks_lab::{PATIENCE, wait_for_some};
use serde_json::{Value, json};

use crate::browser::Browser;

/// A point of the window that is well inside a patch of the map in a colour of the style sheet.
const FIND_COLOUR: &str = "
    const canvas = document.querySelector('canvas');
    const { data, width } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    const pixels = new Uint32Array(data.buffer);
    const hex = getComputedStyle(document.documentElement).getPropertyValue(arguments[0]).trim().slice(1) + 'ff';
    const [wanted] = new Uint32Array(Uint8Array.from(hex.match(/../g), (byte) => parseInt(byte, 16)).buffer);
    const at = pixels.findIndex((_, at) => [0, 3, 3 * width, 3 * width + 3].every((by) => pixels[at + by] === wanted));
    const { left, top } = canvas.getBoundingClientRect();
    return at < 0 ? null : [left + (at % width) + 2, top + at / width + 2].map(Math.floor);";

impl Browser {
    pub fn open(&self, url: &str) {
        self.command("url", json!({"url": url}));
    }

    pub fn text(&self, selector: &str) -> String {
        let text = self.run("return document.querySelector(arguments[0])?.innerText", json!([selector]));
        text.as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, part: &str) -> String {
        let what = format!("`{part}` in {selector}");
        wait_for_some(&what, PATIENCE, || Some(self.text(selector)).filter(|text| text.contains(part)))
    }

    /// Where the map has a colour such as `--down`.
    #[track_caller]
    pub fn wait_for_colour(&self, colour: &str) -> [u64; 2] {
        wait_for_some(&format!("{colour} on the map"), PATIENCE, || self.find_colour(colour))
    }

    pub fn find_colour(&self, colour: &str) -> Option<[u64; 2]> {
        serde_json::from_value(self.run(FIND_COLOUR, json!([colour]))).expect("it is a point or null")
    }

    /// The colour of the first mark in an element, such as `--c3`.
    pub fn colour_of(&self, selector: &str) -> String {
        let script = "return document.querySelector(arguments[0] + ' .swatch').style.background.slice(4, -1)";
        self.run(script, json!([selector])).as_str().expect("it has a colour").to_owned()
    }

    /// Breaches of the content security policy are errors too.
    #[track_caller]
    pub fn assert_no_errors(&self) {
        let log = self.command("se/log", json!({"type": "browser"}));
        let errors = Vec::from_iter(log.as_array().into_iter().flatten().filter(|entry| entry["level"] == "SEVERE"));
        assert_eq!(errors, Vec::<&Value>::new());
    }
}
