//! What depends on all the jobs that run together: their drives, their GPUs and whose engine is `[arch]`.

use std::collections::BTreeSet;

use super::engine::Engine;
use super::layout::{self, Place};
use super::requests::Requests;
use super::streams;
use crate::Error;
use crate::fio::Job;
use crate::import::draft::Draft;
use crate::import::environment;
use crate::import::flow::{End, Flow};
use crate::import::hardware::Hardware;
use crate::text::excerpt;

/// A job, and all that is made of it.
pub(super) struct Load<'a> {
    pub job: &'a Job,
    pub requests: Requests,
    pub place: Place,
    /// Whether a pass visits each block once.
    pub has_no_repeats: bool,
    pub flows: Vec<Flow>,
}

pub(super) fn loads<'a>(
    jobs: &[&'a Job],
    hardware: &mut Hardware,
    draft: &mut Draft,
) -> Result<Vec<Load<'a>>, Error> {
    let (mut all, mut gpus) = (Vec::new(), Vec::new());
    for &job in jobs {
        let engine = Engine::of(job, hardware.has_nic)?;
        gpus.push(if engine.uses_gpu() { gpu_indices(job)? } else { Vec::new() });
        engine.uses_gpu().then(|| environment::write(job, draft));
        all.push((job, Requests::of(job, engine)?));
    }
    hardware.provide_gpus(&BTreeSet::from_iter(gpus.iter().flatten().copied()), draft)?;
    let places = layout::place(&all, hardware, draft)?;
    let random = all.iter().zip(&places).filter(|((_, requests), _)| requests.is_random);
    let random = Vec::from_iter(random.map(|(_, place)| place.region));
    let mut loads = Vec::new();
    for (((job, requests), place), gpus) in all.into_iter().zip(places).zip(gpus) {
        let mut flows = streams::flows(job, &requests, &place, hardware.drives, draft)?;
        // Copies take the GPUs in turn.
        let copies = gpus.iter().cycle().take(requests.copies as usize).map(|&index| (index, 1));
        let mut extra = Vec::from_iter(hardware.gpu_shares(copies));
        let mut has_no_repeats = !requests.is_random
            || has_random_map(job)? && requests.run_length.is_none_or(|length| length == 1);
        if requests.is_random && has_no_repeats {
            let is_counted = matches!(flows[0].end, End::Requests(_));
            if is_counted && requests.all_sizes().any(|size| size != requests.smallest()) {
                job.remark(format!(
                    "Late in a pass of `{}`, fio's random map has no room for its larger requests, so it cuts them or ends \
                     early. Here they keep their sizes.",
                    excerpt(&job.name)
                ));
            }
            // Shuffled streams of one length have one order here, which would keep them on the same dies and pages.
            let has_its_blocks = random.iter().filter(|&&region| region == place.region).count() == 1;
            has_no_repeats = random.len() == 1 || requests.engine.is_buffered && has_its_blocks;
            if has_no_repeats {
                let why = "each block once in a pass, as there is no `norandommap`";
                extra.push(("distribution", "shuffled".into(), why.to_owned()));
            } else if requests.engine.is_buffered {
                job.remark(format!(
                    "A pass of `{}` may repeat blocks here, as with `norandommap`.",
                    excerpt(&job.name)
                ));
            }
        }
        flows.iter_mut().for_each(|flow| flow.extra.extend(extra.clone()));
        loads.push(Load { job, requests, place, has_no_repeats, flows });
    }
    Ok(loads)
}

fn has_random_map(job: &Job) -> Result<bool, Error> {
    let is_uniform = job.text("random_distribution").is_none_or(|name| name.eq_ignore_ascii_case("random"));
    let has_map = !job.flag("norandommap")? && !job.has("blockalign");
    Ok(is_uniform && (has_map || job.peek("random_generator") == Some("lfsr")))
}

fn gpu_indices(job: &Job) -> Result<Vec<u64>, Error> {
    job.text("gpu_dev_ids")
        .unwrap_or("0")
        .split(':')
        .map(|index| environment::gpu(job, "gpu_dev_ids", job.number_in("gpu_dev_ids", index)?))
        .collect()
}

/// Makes the engine of `[workload]` the architecture, and tells whether another stream has one of its own.
pub(super) fn write_engines(engines: &[(String, Engine)], cache: &(String, &str), draft: &mut Draft) -> bool {
    let main = engines.iter().find(|(table, _)| table == "workload").map(|&(_, engine)| engine);
    let own =
        Vec::from_iter(engines.iter().filter(|(table, engine)| table == "workload" || Some(*engine) != main));
    own.iter().for_each(|(table, engine)| engine.write(table, cache, draft));
    own.len() > 1
}
