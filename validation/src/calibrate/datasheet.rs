//! A first preset for a flash drive, from its vendor's headline figures.
//!
//! Capacity and link suggest the dies and channels. Each figure then becomes a row, under the load that vendors use for
//! it, and sets the one parameter that limits it.

use gpuiosim_configs::Error;
use gpuiosim_configs::vary::Quantity;
use gpuiosim_models::Note;

use super::geometry::{Geometry, Rating, has_own_flash};
use super::parameter::key_of;
use super::{Calibration, Request};
use crate::{DEFAULT_MACHINE, Measurement, Measurements, Role};

/// How long a rate is measured. A slow drive needs longer to turn its queue over.
struct Window {
    /// What one request adds to the figure.
    request: f64,
    /// The least warm-up and window, in seconds and in requests.
    seconds: [f64; 2],
    requests: [f64; 2],
}

impl Window {
    fn keys(&self, rate: f64) -> String {
        let [warmup, duration] = [0, 1]
            .map(|part| (1e3 * self.seconds[part].max(self.requests[part] * self.request / rate)).ceil());
        format!(" workload.warmup={warmup}ms workload.duration={duration}ms")
    }
}

const SEQUENTIAL: f64 = (128 << 10) as f64;

struct Figure {
    name: &'static str,
    quantity: Quantity,
    /// The report's path, and how many of the quantity's units make one of its own.
    metric: (&'static str, f64),
    load: &'static str,
    window: Option<Window>,
    /// The key that limits it.
    parameter: fn(&Geometry) -> &'static str,
}

const FIGURES: [Figure; 6] = [
    Figure {
        name: "read_latency",
        quantity: Quantity::Duration,
        metric: ("latency_us.mean", 1e-6),
        load: "arch.stack=io_uring arch.polling=true workload.pattern=randread workload.outstanding=1 workload.requests=1000",
        window: None,
        parameter: |drive| if drive.is_flash_bound { "ssd.nand.ecc_time" } else { "ssd.nand.read_times" },
    },
    Figure {
        name: "write_latency",
        quantity: Quantity::Duration,
        metric: ("latency_us.mean", 1e-6),
        load: "arch.stack=io_uring arch.polling=true workload.pattern=randwrite workload.outstanding=1 ssd.state=filled workload.requests=200",
        window: None,
        parameter: |_| "ssd.write_latency",
    },
    Figure {
        name: "read_iops",
        quantity: Quantity::Rate,
        metric: ("iops", 1.0),
        load: "arch.stack=spdk workload.pattern=randread workload.outstanding=1024 arch.threads=8",
        window: Some(Window { request: 1.0, seconds: [0.0, 0.0], requests: [4e3, 16e3] }),
        parameter: |drive| {
            if drive.is_flash_bound { "ssd.nand.read_times" } else { "ssd.firmware.host_interface" }
        },
    },
    Figure {
        name: "write_iops",
        quantity: Quantity::Rate,
        metric: ("iops", 1.0),
        load: "arch.stack=spdk workload.pattern=randwrite workload.outstanding=128 ssd.state=steady",
        window: Some(Window { request: 1.0, seconds: [0.01, 0.04], requests: [3e3, 12e3] }),
        parameter: |_| "ssd.spare",
    },
    Figure {
        name: "read_bandwidth",
        quantity: Quantity::Bandwidth,
        metric: ("bandwidth_gb_s", 1e9),
        load: "arch.stack=spdk workload.pattern=read workload.files=1 workload.block_size=128KiB workload.outstanding=64 topology.max_payload=512B",
        window: Some(Window { request: SEQUENTIAL, seconds: [0.0, 0.0], requests: [250.0, 750.0] }),
        parameter: |drive| {
            if drive.is_buffer_bound { "ssd.firmware.dram_bandwidth" } else { "ssd.nand.channel_clock" }
        },
    },
    Figure {
        name: "write_bandwidth",
        quantity: Quantity::Bandwidth,
        metric: ("bandwidth_gb_s", 1e9),
        load: "arch.stack=spdk workload.pattern=write workload.files=1 workload.block_size=128KiB workload.outstanding=32 ssd.state=filled topology.max_payload=512B",
        window: Some(Window { request: SEQUENTIAL, seconds: [0.04, 0.02], requests: [800.0, 2500.0] }),
        parameter: |_| "ssd.nand.program_time",
    },
];

/// Consumer drives are rated empty. No flash in steady state writes at random at over this share of its sequential writes, or of its random reads.
const STEADY_SHARE: f64 = 0.6;
static BURST_WRITES: Figure = Figure {
    load: "arch.stack=spdk workload.pattern=randwrite workload.outstanding=256 arch.threads=8 ssd.state=fresh",
    window: Some(Window { request: 1.0, seconds: [0.0, 0.0], requests: [8e3, 16e3] }),
    parameter: |_| "ssd.firmware.write",
    ..FIGURES[3]
};

/// The headline figures of a drive.
#[derive(Clone, Debug)]
pub struct Datasheet {
    /// The text of `capacity` and of `link`.
    capacity: String,
    link: String,
    /// In the order of `FIGURES`.
    figures: [Option<f64>; 6],
}

impl Datasheet {
    /// Reads `NAME=VALUE` pairs.
    pub fn new(pairs: &[String]) -> Result<Self, Error> {
        let names = FIGURES.map(|figure| figure.name).join(", ");
        let help = format!(
            "give capacity, link and any of {names}, as in `capacity=3.84TB,link=gen4x4,read_iops=1M`"
        );
        let mut sheet = Self { capacity: String::new(), link: String::new(), figures: [None; 6] };
        for pair in pairs {
            let (name, text) =
                pair.split_once('=').map_or((pair.trim(), ""), |(name, text)| (name.trim(), text.trim()));
            let bad = || {
                Error::refused(format!("`{pair}` has no value above zero in a unit that suits it"))
                    .help(&help)
            };
            match (name, FIGURES.iter().position(|figure| figure.name == name)) {
                ("capacity", _) => {
                    sheet.capacity =
                        Quantity::Size.parse(text).ok().map(|_| text.to_owned()).ok_or_else(bad)?
                }
                ("link", _) => sheet.link = text.to_owned(),
                (_, Some(index)) => {
                    sheet.figures[index] = Some(
                        FIGURES[index]
                            .quantity
                            .parse(text)
                            .ok()
                            .filter(|&value| value > 0.0)
                            .ok_or_else(bad)?,
                    );
                }
                (_, None) => {
                    return Err(Error::refused(format!("a datasheet has no figure `{name}`")).help(&help));
                }
            }
        }
        if sheet.capacity.is_empty() || sheet.link.is_empty() || sheet.figures == [None; 6] {
            return Err(Error::refused("the datasheet has too few figures").help(help));
        }
        Ok(sheet)
    }

    fn figure(&self, name: &str) -> Option<f64> {
        FIGURES.iter().zip(self.figures).find(|(figure, _)| figure.name == name)?.1
    }

    fn rating(&self, set: &[String]) -> Rating {
        let most = self.figure("write_bandwidth").map(|rate| rate / 4096.0).or(self.figure("read_iops"));
        Rating {
            burst_writes: (self.figure("write_iops"))
                .filter(|&iops| has_own_flash(set) && most.is_some_and(|most| iops > STEADY_SHARE * most)),
            capacity: Quantity::Size.parse(&self.capacity).unwrap_or(0.0),
            is_old: ["gen1", "gen2", "gen3"].iter().any(|old| self.link.starts_with(old)),
            latency: self.figure("read_latency"),
            iops: self.figure("read_iops"),
            bandwidth: self.figure("read_bandwidth"),
            write_bandwidth: self.figure("write_bandwidth"),
        }
    }

    /// Fits a drive to the figures. `request.parameters` are fitted as well, and `request.set` overrides the geometry.
    pub fn calibrate(
        &self,
        request: &Request,
        on_trial: &(dyn Fn(usize) + Sync),
    ) -> Result<Calibration, Error> {
        let rating = self.rating(request.set);
        let figures = FIGURES.iter().map(|figure| match rating.burst_writes {
            Some(_) if figure.name == BURST_WRITES.name => &BURST_WRITES,
            _ => figure,
        });
        let given = || figures.clone().zip(self.figures).filter_map(|(figure, value)| Some((figure, value?)));
        let row = |(figure, value): (&Figure, f64)| Measurement {
            testbed: DEFAULT_MACHINE.to_owned(),
            set: figure.load.to_owned()
                + &figure.window.as_ref().map(|window| window.keys(value)).unwrap_or_default(),
            metric: figure.metric.0.to_owned(),
            value: (value / figure.metric.1 * 1e6).round() / 1e6,
            role: Role::Fit,
            source: "the datasheet".to_owned(),
            pair: String::new(),
            kind: String::new(),
            grade: String::new(),
            config: DEFAULT_MACHINE.into(),
            is_from_benchmark: false,
            warnings: Vec::new(),
        };
        let drive = Geometry::new(&rating, request.set, request.parameters);
        let geometry = [
            vec![format!("ssd.capacity={}", self.capacity), format!("ssd.link={}", self.link)],
            drive.keys.clone(),
        ]
        .concat();
        let is_named = |key: &str| request.parameters.iter().any(|spec| key_of(spec).0 == key);
        let own = given().map(|(figure, _)| (figure.parameter)(&drive)).filter(|key| !is_named(key));
        let parameters: Vec<_> = own.map(str::to_owned).chain(request.parameters.iter().cloned()).collect();
        let keys = geometry.iter().filter_map(|assignment| Some(assignment.split_once('=')?.0));
        let origin = |key| match key {
            "ssd.capacity" | "ssd.link" => (key, "datasheet: as given"),
            _ => (key, "assumed: usual for this capacity and these rates"),
        };
        let is_guessed = |key: &&str| !request.set.iter().any(|own| key_of(own).0 == *key);
        let origins: Vec<_> = keys.filter(is_guessed).map(origin).collect();
        let set = [&geometry, request.set].concat();
        let mut calibration = Measurements(given().map(row).collect()).calibrate(
            &Request { parameters: &parameters, set: &set, origins: &origins, ..*request },
            on_trial,
        )?;
        // A datasheet has no figure to spare.
        calibration.warnings.retain(|warning| warning.code != "unchecked");
        if rating.burst_writes.is_some() {
            let text = "`write_iops` is too high for steady state, so it is taken as that of an empty drive, as consumer drives are rated.";
            calibration.warnings.push(Note::new("burst-rating", text));
        }
        Ok(calibration)
    }
}
