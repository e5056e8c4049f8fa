//! Statistics of the times of repeated launches.

use imgtool_analysis::runtime::device::DeviceKind;
use imgtool_device::Sample;
use schemars::JsonSchema;
use serde::Serialize;

/// This many standard deviations on each side cover 95% of a normal distribution.
const DEVIATIONS: f64 = 1.96;
/// With fewer pairs of times, one run wins them all by chance more often than 1 time in 20.
const MIN_PAIRS: usize = 6;

/// Each build has its own process and buffers, which alone makes the times of equal code differ by about this much.
const NOISE_FRACTION: f64 = 0.02;
const NOISE_SECONDS: f64 = 1e-6;
/// A CPU device may wake its other threads in time for a short kernel in one process, and never in the other.
const NOISE_SECONDS_ON_CPU: f64 = 200e-6;

/// Which clock measured the times.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    Device,
    Host,
}

impl Clock {
    /// The device's clock if every sample has it, or else the host's.
    fn of<'s>(samples: impl IntoIterator<Item = &'s Sample>) -> Clock {
        if samples.into_iter().all(|sample| sample.device.is_some()) { Clock::Device } else { Clock::Host }
    }

    fn seconds(self, sample: &Sample) -> f64 {
        sample.device.filter(|_| self == Clock::Device).unwrap_or(sample.host).as_secs_f64()
    }
}

/// The times of a run's launches, in seconds.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Timing {
    pub min: f64,
    pub median: f64,
    pub max: f64,
    #[schemars(range(min = 1))]
    pub launches: usize,
    pub clock: Clock,
    pub baseline: Option<Baseline>,
}

impl Timing {
    pub(super) fn of(samples: &[Sample]) -> Option<Timing> {
        let clock = Clock::of(samples);
        let times = sorted(samples.iter().map(|sample| clock.seconds(sample)));
        let (&min, &max) = (times.first()?, times.last()?);
        Some(Timing { min, median: median(&times), max, launches: times.len(), clock, baseline: None })
    }
}

/// How a run's times compare with those of another run whose launches were interleaved with its own.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Baseline {
    pub name: String,
    /// The median time of the other run, in seconds.
    pub median: f64,
    /// The median, over all rounds, of this run's time divided by the other's.
    pub ratio: f64,
    /// The lower bound of a 95% confidence interval for the ratio, and `high` is the upper. With few rounds they are
    /// the smallest and largest ratio.
    pub low: f64,
    pub high: f64,
    /// Whether that interval shows one of the two to be faster.
    pub is_significant: bool,
}

impl Baseline {
    /// `None` if no round has a time for both runs.
    pub(super) fn of(name: &str, theirs: &[Sample], ours: &[Sample], kind: DeviceKind) -> Option<Baseline> {
        let clock = Clock::of(theirs.iter().chain(ours));
        let ratios = ours.iter().zip(theirs).map(|(ours, theirs)| clock.seconds(ours) / clock.seconds(theirs));
        let ratios = sorted(ratios.filter(|ratio| ratio.is_finite()));
        // This is the sign test: the number of ratios below the true median is binomial, however the times are
        // distributed.
        let count = ratios.len() as f64;
        let left_out = ((count - 1.0 - DEVIATIONS * count.sqrt()) / 2.0).max(0.0) as usize;
        let low = *ratios.get(left_out)?;
        let high = ratios[ratios.len() - 1 - left_out];
        let their_median = median(&sorted(theirs.iter().map(|sample| clock.seconds(sample))));
        let noise = if kind == DeviceKind::Cpu { NOISE_SECONDS_ON_CPU } else { NOISE_SECONDS };
        let margin = NOISE_FRACTION.max(noise / their_median);
        Some(Baseline {
            name: name.to_owned(),
            median: their_median,
            ratio: median(&ratios),
            low,
            high,
            is_significant: ratios.len() >= MIN_PAIRS && (high < 1.0 - margin || low > 1.0 + margin),
        })
    }
}

fn sorted(numbers: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut numbers: Vec<f64> = numbers.collect();
    numbers.sort_by(f64::total_cmp);
    numbers
}

fn median(sorted: &[f64]) -> f64 {
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    fn samples(seconds: impl IntoIterator<Item = u64>) -> Vec<Sample> {
        let sample = |seconds| Sample { host: Duration::from_secs(500), device: Some(Duration::from_secs(seconds)) };
        seconds.into_iter().map(sample).collect()
    }

    fn on_gpu(theirs: &[Sample], ours: &[Sample]) -> Option<Baseline> {
        Baseline::of("", theirs, ours, DeviceKind::Gpu)
    }

    /// Tables of the sign test give the 40th and the 61st of 100.
    #[test]
    fn the_interval_is_that_of_the_sign_test() {
        let baseline = on_gpu(&samples([1; 100]), &samples(1..=100)).unwrap();
        assert_eq!((baseline.low, baseline.ratio, baseline.high), (40.0, 50.5, 61.0));
        assert!(baseline.is_significant);
    }

    #[test]
    fn few_or_mixed_rounds_show_no_difference() {
        assert!(!on_gpu(&samples([1; 5]), &samples([2; 5])).unwrap().is_significant);
        assert!(!on_gpu(&samples([2; 6]), &samples([1, 3, 3, 3, 3, 3])).unwrap().is_significant);
        assert!(on_gpu(&[], &samples([1])).is_none());
    }

    #[test]
    fn a_steady_difference_counts_only_above_that_between_two_processes() {
        let steady = |nanoseconds| [(); 50].map(|()| Sample { host: Duration::from_nanos(nanoseconds), device: None });
        let differ = |theirs, ours| on_gpu(&steady(theirs), &steady(ours)).unwrap().is_significant;
        assert!(!differ(4_000, 4_400) && !differ(1_000_000, 1_010_000));
        assert!(differ(4_000, 2_900) && differ(1_000_000, 1_030_000));

        let on_cpu = |theirs, ours| Baseline::of("", &steady(theirs), &steady(ours), DeviceKind::Cpu).unwrap();
        assert!(!on_cpu(251_000, 128_000).is_significant && on_cpu(2_000_000, 1_700_000).is_significant);
    }

    #[test]
    fn the_clocks_of_host_and_device_are_not_mixed() {
        let on_host = [Sample { host: Duration::from_secs(250), device: None }];
        assert_eq!(Timing::of(&on_host).unwrap().clock, Clock::Host);
        assert_eq!(on_gpu(&samples([1]), &on_host).unwrap().ratio, 0.5);
    }
}
