//! The same runs through the library and through the command, by the wall clock.

use std::time::Instant;

use gpuiosim::Config;

use crate::measure::{Result, middle, ours};

pub const NAME: &str = "library";
const CONFIG: &str = "example/default";
const RUNS: [&str; 3] = ["workload.requests=1", "workload.requests=1000000", "workload.preset=graph-bfs"];

fn in_process(set: &str) -> Result<f64> {
    let start = Instant::now();
    Config::load(CONFIG)?.set(set)?.run()?;
    Ok(start.elapsed().as_secs_f64())
}

pub fn benchmark(pairs: u32) -> Result<()> {
    println!("\n| Run | Library, ms | Command, ms |\n|---|--:|--:|");
    for set in RUNS {
        let pair = |_| Ok((in_process(set)?, ours(CONFIG, set)?.usage.wall_seconds));
        let times: (Vec<_>, Vec<_>) = (0..pairs).map(pair).collect::<Result<_>>()?;
        let [library, command] = [times.0, times.1].map(|own| 1e3 * middle(own).unwrap_or_default());
        println!("| `{set}` | {library:.1} | {command:.1} |");
    }
    Ok(())
}
