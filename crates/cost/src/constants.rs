//! The few numbers that are fitted to measurements. None belongs to one model or one source.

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
    matmul_efficiency: fitted 0.85, textbook 1.0, prior 0.85 in 0.4..1.0;
    /// The same for attention.
    attention_efficiency: fitted 0.6, textbook 1.0, prior 0.6 in 0.2..1.0;
    /// How much faster the weights' matrix multiplications are in FP8.
    fp8_speedup: fitted 1.6, textbook 2.0, prior 1.6 in 1.0..2.0;
    /// How often a layer's norms, residuals and activations read or write a tensor of the hidden size.
    memory_passes: fitted 60.0, textbook 0.0, prior 60.0 in 5.0..400.0;
    /// The same for routing a token to one expert and back.
    routing_passes: fitted 30.0, textbook 0.0, prior 30.0 in 2.0..400.0;
    /// The host's time to launch one layer's kernels, forward and backward, in microseconds.
    layer_launch_us: fitted 1000.0, textbook 0.0, prior 1000.0 in 50.0..5000.0;
    /// The share of NVLink's line rate that a large collective reaches.
    nvlink_efficiency: fitted 0.78, textbook 1.0, prior 0.78 in 0.4..1.0;
    /// The same for the NICs.
    network_efficiency: fitted 0.85, textbook 1.0, prior 0.85 in 0.3..1.0;
    /// On a congested network, a group in k domains gets (k - 1) to the minus this power of that rate.
    congestion: fitted 0.5, textbook 0.0, prior 0.5 in 0.05..1.0;
    /// The fixed cost of any collective, in microseconds.
    collective_us: fitted 30.0, textbook 0.0, prior 30.0 in 5.0..200.0;
    /// One step of a collective over the nearest network tier, in microseconds.
    hop_us: fitted 14.0, textbook 0.0, prior 14.0 in 2.0..100.0;
    /// The share of traffic that is hidden while there is compute to hide it.
    overlap: fitted 0.8, textbook 0.0, prior 0.8 in 0.1..0.95;
}

impl Default for Constants {
    fn default() -> Self {
        Constants::FITTED
    }
}
