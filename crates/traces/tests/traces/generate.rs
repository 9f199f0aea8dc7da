//! The generator of LLM-era mixes.

use closeranks_traces::generate_llm_mix;

use crate::support::shape;

#[test]
fn a_seed_gives_the_same_jobs_everywhere() {
    assert_eq!(shape(&generate_llm_mix(3, 72, 2304, 1)), [(0.0, 107.0, 1), (6.155, 1788.0, 8), (7.851, 60.0, 1)]);
    assert_ne!(generate_llm_mix(50, 72, 2304, 1).jobs, generate_llm_mix(50, 72, 2304, 2).jobs);
}

#[test]
fn most_jobs_are_small_and_most_gpu_time_is_in_jobs_of_a_slice_or_more() {
    let trace = generate_llm_mix(20_000, 72, 2304, 1);
    let large = || trace.jobs.iter().filter(|job| job.gpus >= 64);
    assert!(trace.jobs.iter().filter(|job| job.gpus == 1).count() > 10_000);
    assert!((1800..2200).contains(&large().count()));
    assert!(large().map(|job| f64::from(job.gpus) * job.duration_s).sum::<f64>() > 0.9 * trace.gpu_seconds());
    assert!(large().all(|job| job.gpus == 72 || job.gpus % 64 == 0));
    assert!((trace.gpu_seconds() / trace.span_s() / 2304.0 - 0.8).abs() < 1e-6);
}

#[test]
fn every_job_fits_whatever_the_cluster() {
    for (jobs, rack, most) in
        [(0, 72, 72), (1, 72, 72), (500, 72, 100), (500, 8, 3), (500, 0, 0), (500, u32::MAX, u32::MAX)]
    {
        let trace = generate_llm_mix(jobs, rack, most, 7);
        assert_eq!(trace.jobs.len(), jobs);
        assert!(trace.jobs.iter().all(|job| (1..=most.max(1)).contains(&job.gpus) && job.duration_s >= 1.0));
        assert!(trace.jobs.is_sorted_by(|a, b| a.submit_s <= b.submit_s) && trace.span_s().is_finite());
    }
}
