//! The time of day. Tests that play out hours in an instant have it follow tokio's clock.

use jiff::Timestamp;

#[cfg(test)]
thread_local! {
    /// One moment, by both clocks.
    pub(crate) static ORIGIN: std::cell::Cell<Option<(Timestamp, tokio::time::Instant)>> = const { std::cell::Cell::new(None) };
}

pub(crate) fn now() -> Timestamp {
    #[cfg(test)]
    if let Some((time, instant)) = ORIGIN.get() {
        return time + instant.elapsed();
    }
    Timestamp::now()
}
