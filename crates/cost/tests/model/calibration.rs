//! Fitting to runs, and reading nccl-tests.

use closeranks_cost::Constants;
use closeranks_cost::nccl::{self, Calibration, Collective, Known, Reach};
use closeranks_cost::runs::{Run, Score, fit, leave_one_source_out};

use super::*;

/// Runs whose "measurements" come from the model itself under other constants.
fn runs(source: &str, truth: &Constants) -> Vec<Run> {
    let jobs = ["llama3-8b", "llama3-70b"].into_iter().flat_map(|model| ["1", "2", "8", "16"].map(|tp| (model, tp)));
    let runs = jobs.map(|(model, tp)| {
        let cells =
            [("source", source), ("same_job", model), ("model", model), ("gpu", "H100"), ("gpus", "32"), ("tp", tp)];
        let mut run =
            Run::from_row(|name| Some(cells.iter().find(|cell| cell.0 == name)?.1)).expect("the row is valid");
        run.measured_s = Some(run.predict(truth));
        run
    });
    runs.collect()
}

#[test]
fn a_fit_recovers_the_runs_and_leaves_open_constants_at_their_prior() {
    let runs = runs("a", &Constants { matmul_efficiency: 0.65, network_efficiency: 0.5, ..Constants::PRIOR });
    let fitted = fit(&runs);
    let score = Score::of(runs.iter().map(|run| (run, run.predict(&fitted)))).unwrap();
    assert!(score.p90_error < 0.01 && score.share_in_order() == Some(1.0), "{score:?}");
    assert_near(fitted.fp8_speedup, Constants::PRIOR.fp8_speedup, 1e-9);
}

#[test]
fn a_source_that_is_left_out_has_no_say_in_its_own_predictions() {
    let slow = Constants { matmul_efficiency: 0.5, ..Constants::PRIOR };
    let held_out = |truth| leave_one_source_out(&[runs("a", truth), runs("b", &Constants::FITTED)].concat());
    let (one, other) = (held_out(&slow), held_out(&Constants::PRIOR));
    assert_eq!(one[..8], other[..8]);
    assert_ne!(one[8..], other[8..]);
}

#[test]
fn a_tie_is_half_right_and_close_pairs_do_not_count() {
    let mut runs = vec![runs("a", &Constants::FITTED).remove(0); 3];
    runs.iter_mut().zip([1.0, 1.05, 2.0]).for_each(|(run, seconds)| run.measured_s = Some(seconds));
    let score = Score::of(runs.iter().zip([1.0, 3.0, 1.0])).unwrap();
    assert_eq!((score.pairs, score.pairs_in_order, score.median_error), (2, 0.5, 0.5));
}

/// A benchmark with a fixed cost of 104.1 us that then moves `rate` GB/s.
fn log(hosts: u32, per_host: u32, product: &str, columns: &str, factor: f64, rate: f64) -> String {
    let ranks = (0..hosts * per_host).map(|rank| {
        format!("#  Rank {rank} Group 0 Pid 7 on n{} device {} [0x04] {product}\n", rank / per_host, rank % per_host)
    });
    let rows = [8_u64, 1024, 1 << 27, 1 << 34].map(|bytes| {
        let us = 104.1 + bytes as f64 / rate / 1e3;
        let (plain, bus) = (bytes as f64 / us / 1e3, bytes as f64 / us / 1e3 * factor);
        let half = format!("{us:.1} {plain:.2} {bus:.2} 0");
        format!("[1,0]<stdout>: {bytes} {} float {columns} {half} {half}\r\nn0:7:7 [0] NCCL INFO comm\n", bytes / 4)
    });
    ranks.collect::<String>() + "# size count type redop root time algbw busbw #wrong\n" + &rows.concat()
}

fn calibrated(text: &str) -> Result<Calibration, String> {
    nccl::calibrate(&nccl::read(text)?[0], &Known::default())
}

#[test]
fn a_benchmark_gives_the_rate_of_one_gpus_link() {
    for (text, reach, bandwidth) in [
        (log(1, 8, "NVIDIA H100", "sum -1", 1.75, 200.0), Reach::Host, 350.0),
        (log(2, 1, "NVIDIA H100", "sum -1", 1.0, 20.0), Reach::Network, 20.0),
        (log(2, 8, "NVIDIA H100", "sum -1", 1.875, 160.0), Reach::Network, 20.0),
        (log(2, 8, "NVIDIA H100", "none -1", 0.9375, 320.0), Reach::Network, 37.5),
        (format!("alltoall_perf\n{}", log(2, 8, "NVIDIA H100", "none -1", 0.9375, 90.0)), Reach::Network, 45.0),
        (log(2, 4, "NVIDIA GB200", "sum -1", 1.75, 400.0), Reach::NvlinkDomain, 700.0),
        (log(4, 4, "NVIDIA Graphics Device", "sum -1", 1.875, 400.0), Reach::NvlinkDomain, 750.0),
    ] {
        let found = calibrated(&text).unwrap();
        assert_eq!(found.reach, reach, "{text}");
        assert_near(found.bandwidth_gb_s, bandwidth, 0.005);
        assert_near(found.efficiency, 1.0, 0.005);
    }
    assert_near(calibrated(&log(2, 1, "", "sum -1", 1.0, 20.0)).unwrap().latency_us.unwrap(), 30.0, 0.01);
}

#[test]
fn a_calibration_says_when_the_model_will_not_reproduce_its_benchmark() {
    let notes = |hosts: u32, each: u32| {
        let factor = 2.0 - 2.0 / f64::from(hosts * each);
        calibrated(&log(hosts, each, "NVIDIA H100", "sum -1", factor, 20.0)).unwrap().notes.concat()
    };
    // A ring sends 2 x 15/16 of the message between two hosts of 8, and a reduction inside each first sends it once.
    assert!(notes(2, 8).contains("1.9 times as slowly"));
    for (hosts, each) in [(1, 8), (2, 1), (16, 8)] {
        assert!(!notes(hosts, each).contains("as slowly"), "{hosts} x {each}");
    }
}

#[test]
fn a_log_may_hold_several_tables_or_lack_its_ranks() {
    let (reduce, gather) = (log(1, 4, "A100", "sum -1", 1.5, 100.0), log(2, 8, "A100", "none -1", 0.9375, 100.0));
    let both = nccl::read(&format!("{reduce}{gather}")).unwrap();
    let read: Vec<_> = both.iter().map(|table| (table.collective, table.gpus)).collect();
    assert_eq!(read, [(Collective::AllReduce, Some(4)), (Collective::Gather, Some(16))]);
    assert_eq!(calibrated(&reduce[reduce.find("# size").unwrap()..]).unwrap().gpus, 4);
    assert!(calibrated("hello").unwrap_err().contains("no table"));
    assert!(calibrated(&log(1, 8, "A100", "none 0", 1.0, 100.0)).unwrap_err().contains("broadcast"));
    assert!(calibrated(&log(1, 1, "A100", "sum -1", 0.0, 100.0)).unwrap_err().contains("one GPU"));
}
