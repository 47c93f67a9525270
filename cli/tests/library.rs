//! What the library promises across releases. It is a process of its own, because it hides a built-in policy.

use gpuiosim::extend::{self, Counters, Eviction};
use gpuiosim::{Config, Report};
use serde_json::json;

/// Always the first slot.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct First {
    #[serde(skip)]
    fills: u64,
}

impl Eviction for First {
    fn filled(&mut self, _slot: u32, _line: u64) {
        self.fills += 1;
    }

    fn hit(&mut self, _slot: u32) -> u32 {
        0
    }

    fn candidate(&mut self) -> u32 {
        0
    }

    fn counters(&self) -> Counters {
        Counters::new().with("fills", self.fills)
    }
}

fn run(settings: &str) -> Report {
    let small = Config::load("example/default").and_then(|config| config.set("workload.requests=50"));
    settings.split_whitespace().try_fold(small.unwrap(), Config::set).unwrap().run().unwrap()
}

#[test]
fn an_extension_keeps_its_name_though_a_built_in_has_it_too() {
    extend::register_eviction::<First>("lru", "");
    // A built-in of another key is not hidden.
    extend::register_eviction::<First>("greedy", "");
    for (name, is_hiding) in [("lru", true), ("greedy", false)] {
        let report = run(&format!("arch.cache=4MiB arch.eviction={name} ssd.ftl.collection=greedy"));
        assert_eq!(report.counters["extension"][&format!("{name}.fills")], 50);
        assert_eq!(report.notes.iter().any(|note| note.code == "built-in-hidden"), is_hiding);
    }
}

#[test]
fn a_report_is_read_back_unless_its_format_is_newer() {
    let report = run("");
    let mut document = json!(report);
    assert_eq!(serde_json::from_value::<Report>(document.clone()).unwrap(), report);
    document["format"] = json!(Report::FORMAT + 1);
    let error = serde_json::from_value::<Report>(document).unwrap_err().to_string();
    assert!(error.contains("use a newer gpuiosim"), "{error}");
}
