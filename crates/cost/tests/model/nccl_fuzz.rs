//! Whatever becomes of NCCL's logs and benchmarks, reading them ends in an answer or an error.

use closeranks_cost::nccl::{self, Known, log::Log};
use proptest::prelude::*;

const TEXT: &str = "\
a:1:2 [0] NCCL INFO comm 0x1 rank 0 nranks 2 cudaDev 0
b:1:2 [0] NCCL INFO comm 0x1 rank 1 nranks 2 nNodes 2 MNNVL 1
a:1:2 [0] NCCL INFO MNNVL busId 0x8 fabric UUID 12.34 cliqueId 0x7 state 3
a:1:2 [0] NCCL INFO Channel 00/01 : 0 1
a:1:2 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/0/GDRDMA
# Rank 0 Group 0 Pid 7 on a device 0 [0x01] NVIDIA H100
# Rank 1 Group 0 Pid 7 on b device 0 [0x01] NVIDIA H100
# size count type redop root time algbw busbw #wrong time algbw busbw #wrong
1073741824 268435456 float sum -1 25000 42.9 42.9 0 25000 42.9 42.9 0
";
const WORDS: [&str; 10] = ["", "\n", "0", "-1", "4294967295", "1e400", "NaN", "é[", "via", " NCCL INFO "];

proptest! {
    #[test]
    fn damaged_text_is_read_or_refused(edits in prop::collection::vec((any::<prop::sample::Index>(), 0..WORDS.len()), 1..6)) {
        let mut words = Vec::from_iter(TEXT.split(' '));
        for (at, word) in edits {
            *at.get_mut(&mut words) = WORDS[word];
        }
        let (text, mut log) = (words.join(" "), Log::default());
        if log.read(&text).is_ok() {
            prop_assert!(log.findings(&|_| None).iter().all(|finding| !finding.message.is_empty()));
        }
        for run in nccl::read(&text).unwrap_or_default() {
            let found = nccl::calibrate(&run, &Known::default());
            prop_assert!(found.is_err() || found.is_ok_and(|found| found.bandwidth_gb_s.is_finite()));
        }
    }
}
