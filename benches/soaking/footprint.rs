//! The memory, open files and tasks of the process that is left running.

use std::time::Duration;

use crate::soak::Soak;
use crate::verdict::Failure;

/// Pools and caches are still filling until then.
const SHORTEST_WARM_UP: Duration = Duration::from_secs(60);
/// How much a median may grow: by this share, and by its figure's own slack.
const TOLERANCE: f64 = 0.1;
/// Each figure's name and slack.
const FIGURES: [(&str, f64); 4] = [
    ("resident memory, MiB", 2.0),
    ("open files", 4.0),
    ("threads", 2.0),
    ("async tasks", 8.0),
];

pub struct Sample {
    at: Duration,
    /// In the order of [`FIGURES`].
    figures: [Option<f64>; 4],
}

pub async fn sample(soak: &Soak) -> Vec<Sample> {
    let mut samples = Vec::new();
    while soak.goes_on_after(500..1500).await {
        let Some(usage) = soak.fleet.usage(0).filter(|_| soak.is_steady()) else {
            continue;
        };
        let figures = [
            Some(usage.memory("VmRSS")),
            Some(usage.open_files()),
            Some(usage.threads()),
            soak.fleet.gauge("jag_tasks").await,
        ];
        let at = soak.began.elapsed();
        samples.push(Sample { at, figures });
    }
    samples
}

/// The median and the largest.
fn summary(samples: &[Sample], figure: usize) -> Option<(f64, f64)> {
    let mut values = Vec::from_iter(samples.iter().filter_map(|sample| sample.figures[figure]));
    values.sort_by(f64::total_cmp);
    Some((*values.get(values.len() / 2)?, *values.last()?))
}

/// The first third of the samples is the warm-up. The last third is compared with the second.
pub fn judge(samples: &[Sample]) -> Result<(), Failure> {
    let (warm_up, rest) = samples.split_at(samples.len() / 3);
    let (middle, end) = rest.split_at(rest.len() / 2);
    let span = |samples: &[Sample]| match samples {
        [first, .., last] => last.at - first.at,
        _ => Duration::ZERO,
    };
    println!(
        "The process that was left running, in thirds of {:.0?}, as median (largest):",
        span(samples) / 3
    );
    let mut grown = Vec::new();
    for (figure, (name, slack)) in FIGURES.into_iter().enumerate() {
        let thirds = [warm_up, middle, end].map(|third| summary(third, figure));
        let shown = thirds.map(|third| match third {
            Some((median, most)) => format!("{median:.1} ({most:.1})"),
            None => "not reported".to_owned(),
        });
        println!("    {name}: {}", shown.join(", "));
        let is_flat = matches!(thirds, [_, Some((before, _)), Some((after, _))]
            if after <= before * (1.0 + TOLERANCE) + slack);
        if !is_flat {
            grown.push(name);
        }
    }
    if span(warm_up) < SHORTEST_WARM_UP {
        println!("    That is too short a warm-up to judge whether they stay flat.");
    } else if grown.is_empty() {
        println!("    They stayed flat after the first third.");
    } else {
        return Err(Failure::new(format!(
            "These grew, or were not reported: {}",
            grown.join("; ")
        )));
    }
    Ok(())
}
