//! Long series made short enough to read, without hiding their peaks.

/// A series with more points than this is thinned.
const MOST_POINTS: usize = 250;
const SLICES: f64 = 125.0;

/// Both coordinates run from 0 to 1.
pub type Point = (f64, f64);

pub struct Thinned {
    pub line: Vec<Point>,
    /// The outline of the range that the line averages; empty where it averages nothing.
    pub band: Vec<Point>,
}

/// Cuts the x axis into slices. A series that only rises or only falls, such as a distribution, keeps the first and
/// last point of each; any other becomes each slice's mean, inside a band from its least to its greatest value.
pub fn thin(mut points: Vec<Point>) -> Thinned {
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    if points.len() <= MOST_POINTS {
        return Thinned { line: points, band: Vec::new() };
    }
    let slices =
        || points.chunk_by(|a, b| (a.0 * SLICES).min(SLICES - 1.0) as u32 == (b.0 * SLICES).min(SLICES - 1.0) as u32);
    if points.is_sorted_by(|a, b| a.1 <= b.1) || points.is_sorted_by(|a, b| a.1 >= b.1) {
        let mut line: Vec<_> = slices().flat_map(|slice| [slice[0], slice[slice.len() - 1]]).collect();
        line.dedup();
        return Thinned { line, band: Vec::new() };
    }
    let (mut line, mut least, mut greatest) = (Vec::new(), Vec::new(), Vec::new());
    for slice in slices() {
        let heights = || slice.iter().map(|point| point.1);
        let x = slice.iter().map(|point| point.0).sum::<f64>() / slice.len() as f64;
        line.push((x, heights().sum::<f64>() / slice.len() as f64));
        least.push((x, heights().fold(1.0, f64::min)));
        greatest.push((x, heights().fold(0.0, f64::max)));
    }
    Thinned { line, band: greatest.into_iter().chain(least.into_iter().rev()).collect() }
}
