//! The notes that say what stands behind a report.

use crate::*;

const BRIEF: &str = "workload.requests=200 workload.outstanding=16";

fn standing(report: &Report) -> String {
    let notes = report.notes.iter().filter(|note| note.code.ends_with("validated"));
    notes.map(|note| format!("{}: {}\n", note.code, note.text)).collect()
}

#[test]
fn only_what_no_row_covers_is_noted() {
    for (settings, expected) in [
        ("arch.preset=host-only gpu.preset=b200", ""),
        ("arch.preset=gds gpu.preset=a100 ssd.preset=ideal", ""),
        (
            "arch.preset=gds gpu.preset=b200",
            "not-validated: No built-in measurement stands behind this GPU (gpu/b200).",
        ),
        ("arch.preset=host-only ssd.preset=qlc", "this drive (ssd/qlc)"),
        ("arch.preset=ssd-centric", "files in firmware + owned protocol)"),
        ("arch.preset=nic-pooled", "(gpu initiator + nvme-of transport + peer route)"),
        ("arch.preset=host-only arch.transport=nvme-of arch.cache=1GiB", "host route + a cache)"),
        ("arch.preset=host-only workload.block_size=16KiB", ""),
        (
            "arch.preset=host-only workload.block_size=32KiB",
            "outside-validated: This drive (ssd/cm7) was validated with requests of 4KiB, not 32KiB.",
        ),
        ("arch.preset=host-only ssd.preset=980pro workload.pattern=write", "with reads, not writes"),
        ("arch.preset=gds workload.outstanding=200", "at a depth of 1 to 16, not"),
    ] {
        let notes = standing(&run(&format!("{BRIEF} {settings}")));
        assert!(notes.contains(expected) && notes.is_empty() == expected.is_empty(), "{settings}: {notes}");
    }
}

#[test]
fn a_config_keeps_its_standing_however_often_it_is_saved() {
    for drive in ["qlc", "sn640"] {
        let config =
            with(Config::load("example/default"), &format!("{BRIEF} arch.preset=gds ssd.preset={drive}"))
                .unwrap();
        let saved = |config: &Config| Config::from_toml(&config.resolve().unwrap().to_toml()).unwrap();
        assert_eq!(standing(&saved(&saved(&config)).run().unwrap()), standing(&config.run().unwrap()));
    }
}

#[test]
fn a_limit_is_noted_if_its_value_is_assumed_and_not_if_the_user_gave_it() {
    let flood = "arch.preset=host-only ssd.preset=pm9a3 ssd.count=1 workload.outstanding=1024";
    let assumed = run(flood);
    assert!(
        note(&assumed, "assumed-limit").is_some_and(|text| text.contains("`ssd.firmware.host_interface`")),
        "{:?}",
        assumed.notes
    );
    let given = run(&format!("{flood} ssd.firmware.host_interface=2300"));
    assert_eq!((given.bottleneck.resource.as_str(), note(&given, "assumed-limit")), ("ssd0.cores", None));
}
