//! Parts from outside the crate: the two examples, and a collection policy.

#[path = "../../examples/counting_clock/policy.rs"]
mod policy;
#[path = "../../examples/batched_doorbell/protocol.rs"]
mod protocol;

use std::sync::Once;

use gpuiosim::extend::{
    self, AppStep, Application, CollectionPolicy, Counters, Duration, Next, Placement, Superblock, Time,
};

use crate::*;

const BATCHED: &str = "arch.preset=examples/batched_doorbell/batched.toml";

/// Greedy collection that also weighs age.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Patient {
    /// The score of a million host writes of age.
    #[schemars(range(min = 0.0))]
    weight: f64,
    #[serde(skip)]
    victims: u64,
}

impl CollectionPolicy for Patient {
    fn score(&self, candidate: Superblock) -> f64 {
        1.0 - candidate.valid + self.weight * candidate.age / 1e6
    }

    fn chosen(&mut self, _victim: Superblock) {
        self.victims += 1;
    }

    fn counters(&self) -> Counters {
        Counters::new().with("victims", self.victims)
    }
}

/// Keeps the start of a drive apart from the rest.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct ByAddress {
    hot: extend::Bytes,
}

impl Placement for ByAddress {
    fn place(&mut self, offset: u64, _streams: u8) -> u8 {
        (offset >= self.hot.0).into()
    }
}

/// Each rank reads a block, computes, and writes it back, again and again.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Update {
    blocks: u64,
    extent: u64,
    #[serde(skip)]
    done: Vec<u64>,
}

impl Application for Update {
    fn start(&mut self, ranks: usize, _seed: u64) {
        self.done = vec![0; ranks];
    }

    /// It says so even of its end.
    fn knows_next(&self, _rank: usize) -> bool {
        true
    }

    fn next(&mut self, rank: usize, _now: Time) -> Next {
        if self.done[rank] == self.blocks {
            return Next::Done;
        }
        let offset = (rank as u64 * self.blocks + self.done[rank]) << 16;
        self.done[rank] += 1;
        Next::Step(
            AppStep::default()
                .reading(offset, 1 << 16)
                .taking(Duration::from_us(50))
                .writing(offset, 1 << 16),
        )
    }

    fn extent(&self) -> u64 {
        self.extent
    }

    fn report(&self, job: &mut gpuiosim::JobStats) {
        (job.items, job.unit) = (self.done.iter().sum::<u64>() as f64, "blocks".to_owned());
    }
}

/// The examples are among the choices of the random systems in `invariants`.
pub fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        protocol::register();
        policy::register();
        extend::register_placement::<ByAddress>("by-address", "hot = '1MiB' # choice");
        extend::register_application::<Update>(
            "update",
            "blocks = 20 # choice\nextent = 1000000000 # choice",
        );
        layers::encryption::register();
        layers::stride_prefetch::register();
        extend::register_layer::<layers::Transparent>("transparent", "");
        extend::register_layer::<layers::Oracle>("oracle", "");
        extend::register_layer::<layers::Holding>("holding", "");
        extend::register_collection::<Patient>("patient", "weight = 0.0 # choice");
    });
}

#[test]
fn larger_batches_ring_fewer_doorbells_and_a_lone_command_waits_for_the_timer() {
    register();
    let busy = format!("{BATCHED} ssd.preset=ideal arch.queues=2 workload.requests=5000");
    let doorbells = |settings: &str| run(&format!("{busy} {settings}")).doorbells_per_request.unwrap();
    assert!(doorbells("extension.batched.batch=32") < doorbells("extension.batched.batch=1") / 1.5);
    let lone =
        |more| run(&format!("{BATCHED} ssd.preset=ideal workload.outstanding=1 workload.requests=50 {more}"));
    let (patient, eager) = (lone("extension.batched.patience=7us"), lone("extension.batched.patience=0us"));
    assert!(mean_us(&patient) > mean_us(&eager) + 3.0);
    assert_eq!(counter(&patient, "extension.batched.full_batches"), 0.0);
    assert!(counter(&patient, "extension.batched.timeouts") >= 50.0);
}

#[test]
fn without_its_locks_a_single_queue_goes_faster_than_bams() {
    register();
    let narrow = "ssd.preset=ideal ssd.count=1 arch.queues=1 arch.ordering=read-back workload.block_size=512B workload.requests=5000";
    assert!(iops(&run(&format!("{BATCHED} {narrow}"))) > 1.5 * iops(&run(narrow)));
}

#[test]
fn the_counting_clock_hits_more_than_bams_and_without_lives_is_bams() {
    register();
    let small = "ssd.preset=ideal arch.cache=4MiB workload.span=64MiB workload.outstanding=64 workload.requests=10000";
    let example =
        |name, more| run_preset(&format!("examples/counting_clock/{name}.toml"), &format!("{small} {more}"));
    let (bam, counting) = (example("bam", ""), example("counting", ""));
    assert!(counting.cache.hit_ratio.unwrap() > bam.cache.hit_ratio.unwrap() + 0.02);
    assert!(counter(&counting, "extension.counting.reprieves") > 0.0);
    assert_eq!(example("counting", "extension.counting.lives=0").total, bam.total);
}

#[test]
fn a_collection_policy_chooses_the_victims() {
    register();
    let steady = "arch.preset=host-only ssd.count=1 ssd.state=steady ssd.capacity=8GiB ssd.nand.wordlines=4 ssd.ftl.separate_moves=true \
                  workload.pattern=randwrite workload.distribution=hot-cold workload.outstanding=64";
    let patient = |more| run(&format!("{steady} ssd.ftl.collection=patient {more}"));
    let (greedy, plain) = (run(&format!("{steady} ssd.ftl.collection=greedy")), patient(""));
    assert_eq!(plain.total, greedy.total);
    assert!(counter(&plain, "extension.patient.victims") > 0.0);
    assert_ne!(patient("extension.patient.weight=1").write_amplification, greedy.write_amplification);
}

#[test]
fn an_extensions_keys_are_checked_shown_and_saved_as_any_others_are() {
    register();
    assert!(refusal("extension.batched.bacth=2").contains("did you mean `extension.batched.batch`"));
    assert!(refusal("extension.batched.batch=0").contains("from 1"));
    assert!(refusal("extension.patient.weight=-1").contains("at least 0"));
    assert!(refusal(&format!("{BATCHED} extension.batched.patience=5")).contains("needs a unit"));
    assert!(refusal("arch.eviction=batched").contains("`counting`"));
    assert!(
        note(&run("workload.requests=10 extension.counting.lives=1"), "unused-key")
            .unwrap()
            .contains("extension.counting.lives")
    );

    let saved = |settings: &str| {
        with(Config::load("example/default"), settings).unwrap().resolve().unwrap().to_toml()
    };
    let settings = format!("{BATCHED} workload.requests=100");
    assert!(saved(&settings).contains("patience = \"2us\"") && !saved("").contains("extension"));
    assert_eq!(Config::from_toml(&saved(&settings)).unwrap().run().unwrap().total, run(&settings).total);
}

#[test]
fn an_application_from_another_crate_runs_under_every_architecture() {
    register();
    for (arch, prefetch) in ARCHITECTURES.into_iter().flat_map(|arch| [(arch, 0), (arch, 1)]) {
        let report = run_preset(
            "example/default",
            &format!("arch.preset={arch} arch.prefetch={prefetch} gpu.count=2 workload.application=update"),
        );
        let job = report.job.as_ref().unwrap();
        assert_eq!(
            (job.items, report.total.read.bytes, report.total.write.bytes),
            (40.0, 40 << 16, 40 << 16),
            "{arch}"
        );
        assert_near(job.compute_us, 20.0 * 50.0, 0.01);
    }
    assert!(
        refusal("workload.application=update extension.update.extent=100").contains("past its 100 bytes")
    );
    assert!(refusal("workload.application=missing").contains("registered no application named `missing`"));
}

#[test]
fn a_placement_that_keeps_hot_data_apart_leaves_gc_less_to_move() {
    register();
    let drive = "ssd.count=1 ssd.capacity=256MiB ssd.channels=2 ssd.dies_per_channel=2 ssd.nand.wordlines=4 ssd.state=filled \
        ssd.ftl.collection=greedy ssd.spare=0.15";
    let load = "arch.preset=host-only workload.pattern=randwrite workload.distribution=hot-cold workload.hot_span=0.05 \
        workload.hot_requests=0.9 workload.outstanding=32 workload.requests=60000";
    let [mixed, apart] = ["", "ssd.ftl.placement=by-address extension.by-address.hot=13MiB"]
        .map(|placement| run(&format!("{drive} {load} {placement}")).write_amplification.unwrap());
    assert!(apart - 1.0 < 0.5 * (mixed - 1.0), "{apart} and {mixed}");
}
