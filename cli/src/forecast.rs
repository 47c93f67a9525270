//! Says at its start that a command's runs will take long, and then how far they are.
//!
//! The runs themselves prompt it, so it is silent while they are set up. A thread of its own would take 64 MB of address
//! space from glibc, which `max_memory` does not allow for.

use std::io::{IsTerminal, stderr};

use gpuiosim_experiments::{Outlook, Tracker};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::console;
use crate::embed::caller::Caller;
use crate::progress::span;

/// In seconds: what counts as long, how long the pace is measured before anything is said, and a log's pause between lines.
const LONG: f64 = 60.0;
const MEASURING: f64 = 1.5;
const PAUSE: f64 = 10.0;
const BAR_STEPS: f64 = 1000.0;

/// Does `work`, whose runs tell the tracker that it is given. The bar is cleared at its end.
pub fn shown<T>(work: impl FnOnce(&Tracker) -> T) -> T {
    if let Some(caller) = Caller::current() {
        return work(&for_caller(caller));
    }
    let (mut teller, mut bar, is_terminal) = (Teller::default(), None, stderr().is_terminal());
    work(&Tracker::new(move |outlook| {
        if outlook.elapsed < MEASURING {
            return;
        }
        let announcement = teller.announcement(outlook);
        if is_terminal {
            let bar = bar.get_or_insert_with(new_bar);
            announcement.iter().for_each(|text| bar.suspend(|| console::inform(text)));
            bar.set_message(status(outlook));
            bar.set_position((share(outlook).unwrap_or(0.0) * BAR_STEPS) as u64);
        } else {
            announcement.iter().chain(&teller.line(outlook)).for_each(|text| console::inform(text));
        }
    }))
}

fn for_caller(caller: Caller) -> Tracker {
    let has_left = caller.has_left.clone();
    let tracker = Tracker::new(move |outlook| {
        if outlook.elapsed >= MEASURING {
            caller.progress(format!("Simulating: {}", status(outlook)), share(outlook));
        }
    });
    tracker.stopped_by(has_left)
}

fn new_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("Simulating {wide_bar} {msg:48}").expect("the template is valid");
    ProgressBar::new(BAR_STEPS as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

fn share(outlook: &Outlook) -> Option<f64> {
    outlook.left.map(|left| outlook.elapsed / (outlook.elapsed + left))
}

fn status(outlook: &Outlook) -> String {
    let Outlook { elapsed, left, ended, runs, .. } = *outlook;
    let time = match left.zip(share(outlook)) {
        Some((left, share)) => format!("{:.0} %, about {} left", (100.0 * share).floor(), span(left)),
        None => format!("{} so far", span(elapsed)),
    };
    if runs > 1 { format!("{ended} of {runs} runs done, {time}") } else { time }
}

/// Decides what is said, and when.
#[derive(Default)]
struct Teller {
    has_announced: bool,
    last_line: f64,
    last_estimate: f64,
}

impl Teller {
    /// Once, as soon as the whole is seen to be long, or has gone on for a pause with no end in sight.
    fn announcement(&mut self, outlook: &Outlook) -> Option<String> {
        self.last_estimate = outlook.left.map_or(self.last_estimate, |_| outlook.elapsed);
        let time = match outlook.left.map(|left| outlook.elapsed + left) {
            _ if self.has_announced => return None,
            Some(whole) if whole <= LONG => return None,
            // A search may end at its first run, and a range skips what has no effect.
            Some(whole) if outlook.runs > 1 => {
                format!("This may take about {}, for some {} runs.", span(whole), outlook.runs)
            }
            Some(whole) => format!("This run will take about {}.", span(whole)),
            None if outlook.elapsed < self.last_estimate + PAUSE => return None,
            None => "This may take over a minute: nothing yet says how much is left.".to_owned(),
        };
        self.has_announced = true;
        let flow = " Its requests are 128 KiB or more, so `--set fidelity=flow` answers in seconds.";
        Some(if outlook.suits_flow { time + flow } else { time })
    }

    fn line(&mut self, outlook: &Outlook) -> Option<String> {
        (outlook.elapsed >= self.last_line + PAUSE).then(|| {
            self.last_line = outlook.elapsed;
            format!("Simulating: {}", status(outlook))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one_run(elapsed: f64, left: impl Into<Option<f64>>) -> Outlook {
        Outlook { elapsed, left: left.into(), runs: 1, ..Outlook::default() }
    }

    #[test]
    fn a_run_is_announced_once_and_only_if_it_takes_over_a_minute() {
        let mut teller = Teller::default();
        let said = [(2.0, 57.0), (3.0, 297.0), (4.0, 400.0)]
            .map(|(elapsed, left)| teller.announcement(&one_run(elapsed, left)));
        assert_eq!(said, [None, Some("This run will take about 5 min.".to_owned()), None]);
    }

    #[test]
    fn flow_is_named_only_where_it_applies() {
        for suits_flow in [true, false] {
            let said = Teller::default().announcement(&Outlook { suits_flow, ..one_run(2.0, 100.0) });
            assert_eq!(said.unwrap().contains("`--set fidelity=flow`"), suits_flow);
        }
    }

    #[test]
    fn a_run_of_unknown_length_is_announced_after_ten_seconds() {
        let mut teller = Teller::default();
        assert_eq!(teller.announcement(&one_run(9.0, None)), None);
        assert!(teller.announcement(&one_run(10.0, None)).unwrap().contains("over a minute"));
        assert_eq!(teller.line(&one_run(10.0, None)).unwrap(), "Simulating: 10 s so far");
    }

    #[test]
    fn a_run_that_just_outlasts_its_estimate_is_not_announced() {
        let mut teller = Teller::default();
        let said = [one_run(11.0, 0.1), one_run(12.0, None), one_run(21.0, None)]
            .map(|own| teller.announcement(&own).is_some());
        assert_eq!(said, [false, false, true]);
    }

    #[test]
    fn a_log_gets_a_plain_line_every_ten_seconds() {
        let mut teller = Teller::default();
        let at = |second| Outlook { ended: 2, runs: 6, ..one_run(second, 40.0 - second) };
        let lines: Vec<_> = (2..30).filter_map(|second| teller.line(&at(f64::from(second)))).collect();
        let line = |rest| format!("Simulating: 2 of 6 runs done, {rest} left");
        assert_eq!(lines, ["25 %, about 30 s", "50 %, about 20 s"].map(line));
    }
}
