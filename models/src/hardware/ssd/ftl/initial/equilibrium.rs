//! The balance that a log settles into: how long a superblock lasts, and what is written into it.
//!
//! It is the mean-field argument of Desnoyers (SYSTOR 2012), for any number of classes. Time is counted in host
//! writes. A class with `live` valid units in a log that is collected at age `T` must enter it at the rate
//! `live / exposure(T)`, and the log then fills `T` times the sum of those rates. That fixes `T`.
//! This only lays the data out: write amplification comes from the moves that the run then makes.

use super::classes::WriteClass;
use crate::hardware::ssd::{SsdParams, Superblock};

/// The superblocks that one write point has filled.
pub(super) struct Log {
    /// The age at which a superblock is collected.
    pub lifetime: f64,
    /// For each class, the units that enter for each host write.
    pub inflow: Vec<f64>,
}

impl Log {
    fn holding(classes: &[WriteClass], live: impl Fn(&WriteClass) -> f64, lifetime: f64) -> Self {
        Self {
            lifetime,
            inflow: classes.iter().map(|class| live(class) / class.exposure(lifetime)).collect(),
        }
    }

    pub fn slots(&self) -> f64 {
        self.lifetime * self.inflow.iter().sum::<f64>()
    }

    fn oldest(&self, classes: &[WriteClass]) -> Superblock {
        let left =
            classes.iter().zip(&self.inflow).map(|(class, inflow)| inflow * class.survival(self.lifetime));
        Superblock { valid: left.sum::<f64>() * self.lifetime / self.slots(), age: self.lifetime, erases: 0 }
    }
}

/// The age at which data that a sweep has yet to reach is moved. None where GC can keep such data apart.
pub(super) fn mixed_lifetime(classes: &[WriteClass], slots: f64, params: &SsdParams) -> Option<f64> {
    if params.ftl.separation.is_some() || params.ftl.separate_moves {
        return None;
    }
    let fills = |lifetime: f64| {
        let cut: Vec<_> = classes.iter().flat_map(|class| class.cut(Some(lifetime))).collect();
        Log::holding(&cut, |class| class.units as f64, lifetime).slots() >= slots
    };
    // A log that outlasts a sweep need not move its data, and so takes less room than one that just fails to.
    let periods = classes.iter().map(WriteClass::sweep_period);
    let outlasted = periods.filter(|&period| period < slots && !fills(period)).fold(0.0, f64::max);
    Some(least_age(slots, |lifetime| lifetime > outlasted && fills(lifetime)))
}

/// The logs that fill `slots` between them.
pub(super) fn solve(classes: &[WriteClass], slots: f64, params: &SsdParams) -> Vec<Log> {
    if params.ftl.separation.is_some() {
        return by_handle(classes, slots);
    }
    let policy = params.ftl.collection.policy(&params.extensions);
    let logs = |lifetime: f64| {
        if !params.ftl.separate_moves {
            // All superblocks age alike, so every policy takes the oldest.
            return vec![Log::holding(classes, |class| class.units as f64, lifetime)];
        }
        // The policy takes from both logs at the same score.
        let young = |class: &WriteClass| class.share * class.exposure(lifetime);
        let host = Log::holding(classes, young, lifetime);
        let score = policy.score(host.oldest(classes));
        let moves = |age| Log::holding(classes, |class| (class.units as f64 - young(class)).max(0.0), age);
        let age = least_age(slots * 1e4, |age| policy.score(moves(age).oldest(classes)) >= score);
        vec![host, moves(age)]
    };
    logs(least_age(slots, |lifetime| logs(lifetime).iter().map(Log::slots).sum::<f64>() >= slots))
}

/// A log for each handle. GC takes from all of them at the same share of valid data, as a greedy policy does.
fn by_handle(classes: &[WriteClass], slots: f64) -> Vec<Log> {
    let mut handles: Vec<_> =
        classes.iter().filter(|class| class.share > 0.0).map(|class| class.handle).collect();
    handles.sort_unstable();
    handles.dedup();
    // What is never rewritten goes round with the first.
    let log = |handle: u8, lifetime: f64| {
        let is_own = |class: &WriteClass| if class.share > 0.0 { class.handle } else { handles[0] } == handle;
        Log::holding(classes, |class| if is_own(class) { class.units as f64 } else { 0.0 }, lifetime)
    };
    let lifetimes = |stale: f64| {
        let enough = |handle, age| log(handle, age).oldest(classes).valid <= 1.0 - stale;
        Vec::from_iter(handles.iter().map(|&handle| least_age(slots * 1e4, |age| enough(handle, age))))
    };
    let logs = |lifetimes: &[f64], stretch: f64| {
        Vec::from_iter(
            handles.iter().zip(lifetimes).map(|(&handle, lifetime)| log(handle, lifetime * stretch)),
        )
    };
    let fills = |logs: Vec<Log>| logs.iter().map(Log::slots).sum::<f64>() >= slots;
    // `least_age` looks from 0.1 up, so this is in thousandths.
    let stale = least_age(999.0, |stale| fills(logs(&lifetimes(stale / 1e3), 1.0))) / 1e3;
    // Data that is written in order goes stale all at once, and then lies until the room is needed.
    let lifetimes = lifetimes(stale);
    logs(&lifetimes, least_age(slots, |stretch| fills(logs(&lifetimes, stretch))))
}

/// The least age up to `most` that is `enough`, by bisecting its logarithm.
fn least_age(most: f64, enough: impl Fn(f64) -> bool) -> f64 {
    let (mut low, mut high) = (0.1, most);
    for _ in 0..24 {
        let middle = f64::sqrt(low * high);
        if enough(middle) { high = middle } else { low = middle }
    }
    high
}
