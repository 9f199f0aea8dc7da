//! The few numbers that are fitted to measurements. None belongs to one model or one source.

use crate::words;

macro_rules! constants {
    ($($(#[doc = $doc:literal])+ $name:ident: fitted $fitted:literal, textbook $textbook:literal,
       prior $prior:literal in $least:literal..$most:literal;)+) => {
        /// The constants of the model. The default is the fit to all the published runs.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct Constants {
            $($(#[doc = $doc])+ pub $name: f64,)+
            /// Replaces the kernel model: matrix FLOPs of the weights run at this share of the peak, and nothing
            /// else takes time.
            pub share_of_peak: Option<f64>,
        }

        impl Constants {
            pub const FITTED: Constants = Constants { $($name: $fitted,)+ share_of_peak: None };
            /// The back of an envelope: line rates, no overlap, no latency inside a zone, and 40% of the peak.
            pub const TEXTBOOK: Constants = Constants { $($name: $textbook,)+ share_of_peak: Some(0.4) };
            /// Where every fit starts, and stays if its runs say nothing about a constant.
            pub const PRIOR: Constants = Constants { $($name: $prior,)+ share_of_peak: None };

            /// Each fitted constant with its name and the least and most that it can physically be.
            pub fn each_mut(&mut self) -> Vec<(&'static str, &mut f64, [f64; 2])> {
                vec![$((stringify!($name), &mut self.$name, [$least, $most]),)+]
            }
        }
    };
}

constants! {
    /// Large matrix multiplications in a training step, as a share of the GPU's best measured one.
    matmul_efficiency: fitted 0.889, textbook 1.0, prior 0.85 in 0.4..1.0;
    /// The same for attention.
    attention_efficiency: fitted 0.452, textbook 1.0, prior 0.6 in 0.3..1.0;
    /// How much faster the weights' matrix multiplications are in FP8.
    fp8_speedup: fitted 2.0, textbook 2.0, prior 1.6 in 1.0..2.0;
    /// A layer's work that grows with its width and not with the square of it, in passes over a tensor of the hidden
    /// size: norms, residuals and activations, and what narrow matrix multiplications lose.
    memory_passes: fitted 316.0, textbook 0.0, prior 60.0 in 5.0..400.0;
    /// The same for routing a token to one expert and back.
    routing_passes: fitted 34.1, textbook 0.0, prior 30.0 in 2.0..400.0;
    /// How often the loss reads or writes the logits.
    logit_passes: fitted 38.6, textbook 0.0, prior 15.0 in 2.0..200.0;
    /// The host's time to launch one layer's kernels, forward and backward, in microseconds.
    layer_launch_us: fitted 1248.0, textbook 0.0, prior 1000.0 in 50.0..5000.0;
    /// The share of NVLink's line rate that collectives reach inside a training step.
    nvlink_efficiency: fitted 0.6, textbook 1.0, prior 0.78 in 0.6..0.85;
    /// The same for the NICs.
    network_efficiency: fitted 0.487, textbook 1.0, prior 0.85 in 0.3..1.0;
    /// On a congested network, a group in k domains pools (k - 1) to this power times fewer NICs, and at least one.
    congestion: fitted 0.713, textbook 0.0, prior 0.5 in 0.05..1.0;
    /// The fixed cost of any collective, in microseconds.
    collective_us: fitted 44.1, textbook 0.0, prior 30.0 in 5.0..200.0;
    /// One step of a collective over the nearest network tier, in microseconds.
    hop_us: fitted 14.7, textbook 0.0, prior 14.0 in 2.0..100.0;
    /// The share of traffic that is hidden while there is compute to hide it.
    overlap: fitted 0.726, textbook 0.0, prior 0.8 in 0.1..0.95;
}

impl Constants {
    /// The constants with the changes in a list such as `overlap=0.5,hop_us=10`.
    pub fn with(mut self, changes: &str) -> Result<Constants, String> {
        for (key, text) in words::pairs(changes)? {
            let (key, mut each) = (key.replace('-', "_"), self.each_mut());
            let Some((_, value, [least, most])) = each.iter_mut().find(|(name, ..)| *name == key) else {
                let word = if key.is_empty() { &text } else { &key };
                return Err(words::unknown("constant", word, each.iter().map(|(name, ..)| *name)));
            };
            let number = text.parse().ok().filter(|number| (*least..=*most).contains(number));
            **value = number.ok_or_else(|| format!("{key} must be from {least} to {most}, not {text:?}"))?;
        }
        Ok(self)
    }

    /// Whether this is the back of an envelope, which leaves out every refinement.
    pub(crate) fn is_textbook(&self) -> bool {
        self.share_of_peak.is_some()
    }
}

impl Default for Constants {
    fn default() -> Self {
        Constants::FITTED
    }
}
