//! The closed forms against published figures, enumeration and plain convolution.

use closeranks_cost::availability::{Fleet, break_even};

fn fleet(racks: u32, rack_size: u32, unavailable: f64, rack_outage: f64) -> Fleet {
    Fleet::new(racks, rack_size, unavailable, rack_outage).expect("the fleet is within the bounds")
}

#[track_caller]
fn assert_near(got: f64, wanted: f64, within: f64) {
    assert!((got - wanted).abs() <= within, "{got} is not within {within} of {wanted}");
}

/// `chances[n]` is that of exactly n slices.
fn counted_on(chances: &[f64], confidence: f64) -> u32 {
    let at_least = |count: usize| chances[count..].iter().sum::<f64>();
    (0..chances.len()).rfind(|&count| at_least(count) >= confidence - 1e-9).unwrap_or(0) as u32
}

#[test]
fn usable_nodes_of_128_racks_of_18() {
    // Slices of 18, 17, 16, 9 and 8; 18 where the rack is whole and else 16; every healthy node.
    let table = [
        (0.005, [2105, 2168, 2048, 2205, 2048, 2282, 2292]),
        (0.01, [1923, 2146, 2047, 2113, 2047, 2260, 2281]),
        (0.02, [1602, 2068, 2037, 1953, 2043, 2215, 2258]),
        (0.05, [915, 1683, 1929, 1610, 1988, 2031, 2189]),
    ];
    for (unavailable, wanted) in table {
        let fleet = fleet(128, 18, unavailable, 0.0);
        let sizes = [18, 17, 16, 9, 8].map(|size| fleet.usable_nodes(size));
        let got = sizes.into_iter().chain([fleet.usable_nodes_mixed(&[16, 18]), fleet.healthy_nodes()]);
        assert_eq!(got.map(|nodes| nodes.round() as u32).collect::<Vec<_>>(), wanted, "at {unavailable}");
    }
}

#[test]
fn a_gang_counts_on_fewer_slices_than_the_mean() {
    let fleet = fleet(128, 18, 0.02, 0.0);
    assert_eq!([16, 18].map(|size| fleet.slices_counted_on(size, 0.99)), [125, 77]);
    assert_near(fleet.chance_of_all_slices(16), 0.51, 0.005);
    assert_near(fleet.share_without_spare(16).unwrap(), 0.04430 / 0.99479, 1e-5);
    assert_near(fleet.usable_nodes_mixed(&[16, 8]) - fleet.usable_nodes(16), 5.0, 0.5);
}

#[test]
fn the_best_size_shrinks_as_nodes_fail_more() {
    let best = |unavailable| fleet(128, 18, unavailable, 0.0).best_size(10..=18);
    assert_eq!([0.0, 0.02, 0.05].map(best), [Some(18), Some(17), Some(16)]);
    assert_eq!(fleet(128, 18, 0.0, 0.0).best_size([9, 18, 6]), Some(18));
    assert_near(break_even(18, 16, 18).unwrap(), 0.0065, 0.00005);
    assert_eq!(break_even(18, 9, 18), None);
}

#[test]
fn every_figure_agrees_with_listing_the_states_of_a_small_fleet() {
    for (racks, rack_size) in [(1, 1), (1, 7), (2, 5), (3, 4), (4, 2)] {
        for (down, outage) in [(0.0, 0.0), (0.02, 0.0), (0.3, 0.1), (0.5, 0.5), (0.97, 0.0), (1.0, 0.0), (0.1, 1.0)] {
            let fleet = fleet(racks, rack_size, down, outage);
            for size in 1..=rack_size {
                let mut chances = vec![0.0; fleet.most_slices(size) as usize + 1];
                let mut spareless_nodes = 0.0;
                // One bit for each node and one for each rack; a set bit is up.
                for state in 0u32..1 << (racks * (rack_size + 1)) {
                    let (mut chance, mut slices, mut spareless) = (1.0, 0, 0);
                    for bits in (0..racks).map(|rack| state >> (rack * (rack_size + 1))) {
                        let up = (bits >> 1 & ((1 << rack_size) - 1)).count_ones();
                        chance *= f64::powi(1.0 - down, up as i32) * f64::powi(down, (rack_size - up) as i32);
                        chance *= if bits & 1 == 1 { 1.0 - outage } else { outage };
                        let up = up * (bits & 1);
                        slices += up / size;
                        spareless += if up % size == 0 { up } else { 0 };
                    }
                    chances[slices as usize] += chance;
                    spareless_nodes += chance * f64::from(spareless);
                }
                let usable: f64 = chances.iter().zip(0..).map(|(chance, count)| chance * f64::from(count * size)).sum();
                assert_near(fleet.usable_nodes(size), usable, 1e-9);
                assert_near(fleet.chance_of_all_slices(size), chances[chances.len() - 1], 1e-9);
                assert_near(fleet.share_without_spare(size).unwrap_or(0.0) * usable, spareless_nodes, 1e-9);
                for confidence in [0.01, 0.25, 0.5, 0.9, 0.99, 0.999_999] {
                    let case = format!("{racks} x {rack_size}, {down}, {outage}, size {size}, {confidence}");
                    assert_eq!(fleet.slices_counted_on(size, confidence), counted_on(&chances, confidence), "{case}");
                }
            }
        }
    }
}

#[test]
fn the_quantile_agrees_with_adding_racks_one_by_one() {
    // Racks of two nodes at 10%, each rack out 5% of the time.
    let rack = [0.05 + 0.95 * 0.01, 0.95 * 0.18, 0.95 * 0.81];
    let mut chances = vec![1.0];
    for _ in 0..1000 {
        let mut next = vec![0.0; chances.len() + 2];
        for (count, chance) in chances.iter().enumerate() {
            (0..3).for_each(|more| next[count + more] += chance * rack[more]);
        }
        chances = next;
    }
    for confidence in [0.001, 0.5, 0.99, 0.999_999] {
        assert_eq!(fleet(1000, 2, 0.1, 0.05).slices_counted_on(1, confidence), counted_on(&chances, confidence));
    }
}

#[test]
fn large_racks_and_fleets_keep_their_digits() {
    // 0.5 to the power of 4,096 is below the smallest f64.
    let wide = fleet(1, 4096, 0.5, 0.0);
    assert_near(wide.healthy_nodes(), 2048.0, 1e-8);
    assert_eq!(wide.slices_counted_on(1, 0.5), 2048);

    // Single nodes are one binomial, however they are racked, and one this large is all but normal.
    let normal = 9.8e6 - 2.326_348 * (1e7f64 * 0.02 * 0.98).sqrt();
    let counts = [(10_000_000, 1), (500_000, 20), (2500, 4000)]
        .map(|(racks, rack_size)| fleet(racks, rack_size, 0.02, 0.0).slices_counted_on(1, 0.99));
    assert_eq!(counts, [counts[0]; 3]);
    assert_near(f64::from(counts[0]), normal, 2.0);
    assert_near(fleet(1_000_000, 1, 1e-18, 0.0).chance_of_all_slices(1), 1.0 - 1e-12, 1e-15);
}

#[test]
fn impossible_fleets_are_refused() {
    let cases = [(0, 18, 0.1), (1, 0, 0.1), (1, 4097, 0.1), (u32::MAX, 18, 0.1), (1, 18, 1.5), (1, 18, f64::NAN)];
    for (racks, rack_size, unavailable) in cases {
        assert!(Fleet::new(racks, rack_size, unavailable, 0.0).is_none());
    }
}
