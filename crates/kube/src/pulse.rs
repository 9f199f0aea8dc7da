//! Whether the scheduler's loop still turns. The lease is renewed on another thread, so one that hung would lead for ever.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// An idle loop turns once a minute.
const LONGEST_SILENCE: Duration = Duration::from_secs(5 * 60);

/// Clones share their value.
#[derive(Clone, Default)]
pub(crate) struct Pulse(Arc<Mutex<Option<Instant>>>);

impl Pulse {
    pub fn beat(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    pub fn has_stopped(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|last| last.elapsed() > LONGEST_SILENCE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_loop_that_has_begun_can_stop() {
        let pulse = Pulse::default();
        tokio::time::advance(2 * LONGEST_SILENCE).await;
        assert!(!pulse.has_stopped(), "a standby has no loop");
        pulse.clone().beat();
        tokio::time::advance(LONGEST_SILENCE).await;
        assert!(!pulse.has_stopped());
        tokio::time::advance(Duration::from_secs(1)).await;
        assert!(pulse.has_stopped());
    }
}
