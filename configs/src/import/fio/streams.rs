//! What one job asks for, as flows.

use super::layout::Place;
use super::requests::{self, Requests, TRIM};
use crate::Error;
use crate::fio::Job;
use crate::import::draft::{Draft, integer, rounded};
use crate::import::flow::{End, Flow};
use crate::text::excerpt;

/// The most of `workload.files`.
const MOST_FILES: u64 = 65_536;

/// One flow, or one for reads and one for writes if only one of them has a rate.
pub(super) fn flows(
    job: &Job,
    requests: &Requests,
    place: &Place,
    drives: u32,
    draft: &mut Draft,
) -> Result<Vec<Flow>, Error> {
    let Requests { is_random, read_share, copies, depth, sizes: [reads, writes], .. } = requests;
    let arrivals = if requests::is_poisson(job) { "poisson" } else { "even" };
    let rates = requests.rates.map(|rate| rate.map(|rate| (rate * *copies as f64, arrivals)));
    let mut flow = Flow {
        name: excerpt(&job.name),
        is_random: *is_random,
        read_share: *read_share,
        sizes: reads.clone(),
        write_size: None,
        depth: *depth,
        threads: *copies,
        rate: rates[0],
        end: End::Requests(1),
        region: place.region,
        extra: extra(job, requests, place)?,
    };
    // fio holds each direction to its own rate, whatever the mix.
    if let [Some((read, _)), Some((write, _))] = rates
        && flow.is_mixed()
    {
        (flow.rate, flow.read_share) = (Some((read + write, arrivals)), read / (read + write));
    }
    let is_split = rates[0].is_some() != rates[1].is_some();
    match writes[..] {
        _ if reads == writes => {}
        [(size, _)] => flow.write_size = Some(size),
        _ if is_split => {}
        _ => {
            let weighted = |(sizes, share): (&Vec<(u64, f64)>, f64)| {
                Vec::from_iter(sizes.iter().map(|&(size, weight)| (size, weight * share)))
            };
            flow.sizes = [(reads, flow.read_share), (writes, 1.0 - flow.read_share)].map(weighted).concat();
            job.remark(format!(
                "The reads and writes of `{}` differ in size. Here both draw from the mix of those sizes.",
                flow.name
            ));
        }
    }
    if rates.iter().any(Option::is_some) {
        draft.remark("A rate holds for each direction of each copy of a job. Here latency counts from when a request is due; in fio, from its issue.");
    }
    flow.end = end(job, &flow, place, drives, draft)?;
    if !is_split {
        return Ok(vec![flow]);
    }
    job.remark(format!(
        "Only one direction of `{}` has a rate, so here each is a stream with a part of its depth.",
        flow.name
    ));
    let split = flow.by_direction(flow.read_share).into_iter().zip([reads, writes]).zip(rates);
    Ok(split.map(|((part, sizes), rate)| Flow { sizes: sizes.clone(), rate, ..part }).collect())
}

fn trims_and_writes(job: &Job) -> bool {
    job.text("rw").is_some_and(|rw| rw.contains("trimwrite"))
}

fn end(job: &Job, flow: &Flow, place: &Place, drives: u32, draft: &mut Draft) -> Result<End, Error> {
    let (runtime, warmup) = (job.time("runtime")?, job.time("ramp_time")?.unwrap_or_default());
    let blocks = (job.size("io_size", place.range)?.unwrap_or(place.pass) as f64 / flow.mean_size()) as u64;
    // Each block is trimmed and then written, and only `io_size` counts both.
    let by_size = blocks.saturating_mul(if trims_and_writes(job) && !job.has("io_size") { 2 } else { 1 });
    let each = by_size.min(job.positive("number_ios")?.unwrap_or(u64::MAX));
    if each == 0 {
        let name = ["io_size", "size", "filesize"].into_iter().find(|name| job.has(name)).unwrap_or("bs");
        return Err(job.error(name, "leaves no room for one block", "raise the size, or lower `bs`"));
    }
    let requests = each.saturating_mul(job.positive("loops")?.unwrap_or(1)).saturating_mul(flow.threads);
    let is_time_based = job.flag("time_based")?;
    let end = match runtime {
        Some(duration)
            if is_time_based || duration.as_secs() * flow.guessed_rate(drives) < requests as f64 =>
        {
            End::Time { duration, warmup }
        }
        _ => End::Requests(requests),
    };
    let is_counted = matches!(end, End::Requests(_));
    if runtime.is_some() && !is_time_based {
        let limit = if is_counted { "its size" } else { "`runtime`" };
        draft.remark(format!(
            "`{}` ends at its size or its `runtime`, of which {limit} was judged to come first.",
            flow.name
        ));
    }
    if is_counted && warmup.0 > 0 {
        job.remark(format!("`{}` is a counted run, which has no `ramp_time` here.", flow.name));
    }
    Ok(end)
}

fn extra(
    job: &Job,
    requests: &Requests,
    place: &Place,
) -> Result<Vec<(&'static str, toml::Value, String)>, Error> {
    let mut extra = Vec::new();
    let mut add = |name, value: toml::Value, why: &str| extra.push((name, value, why.to_owned()));
    let (name, copies) = (excerpt(&job.name), requests.copies);
    let takes_turns = job.text("file_service_type").is_none_or(|how| !how.starts_with("sequential"));
    let files = if takes_turns { place.files } else { 1 } * if place.is_shared { 1 } else { copies };
    // Only the positions of a sequential job and the locks of a buffered one depend on its files.
    if files != copies && (!requests.is_random || requests.engine.is_buffered) {
        add("files", integer(files.min(MOST_FILES)).into(), "");
    }
    if let Some(how) = job
        .peek("file_service_type")
        .filter(|how| ["zipf", "pareto", "normal", "gauss"].iter().any(|own| how.starts_with(own)))
    {
        job.remark(format!(
            "`file_service_type={}` is not modelled, so all files are used alike.",
            excerpt(how)
        ));
    }
    if copies > 1 && place.is_shared && !requests.is_random {
        add(
            "copies",
            integer(copies).into(),
            "each starts at the same offset, as there is no `offset_increment`",
        );
        if requests.read_share < 1.0 {
            job.remark(format!(
                "The {copies} copies of `{name}` write the same blocks. Some drives are much slower at that, which is not modelled."
            ));
        }
    }
    if let Some(length) = requests.run_length {
        add("run_length", integer(length.into()).into(), "");
    }
    if requests.other == TRIM {
        add("trim_fraction", 1.0.into(), "");
    } else if trims_and_writes(job) {
        add("trim_fraction", 0.5.into(), "");
        job.remark(format!(
            "`{name}` writes each block that it has just trimmed. Here trims and writes are drawn apart."
        ));
    }
    if let Some(writes) = job.positive("fsync")? {
        add("flush_every", integer(writes).into(), "fsync");
    }
    let text = job.text("random_distribution").unwrap_or("random").to_lowercase();
    let parts: Vec<_> = text.split([':', '/']).collect();
    let numbers: Vec<f64> = parts[1..]
        .iter()
        .map_while(|part| part.trim().parse().ok().filter(|number: &f64| number.is_finite()))
        .collect();
    match (parts[0], &numbers[..]) {
        ("random", _) => {}
        _ if !requests.is_random => {}
        ("zipf", &[theta, ..]) => {
            add("distribution", "zipf".into(), "");
            add("zipf_exponent", theta.into(), "");
        }
        ("zoned", &[requests, span, ref rest @ ..]) => {
            if rest.len() > 2 {
                job.remark("The zones of `random_distribution` after the first are merged.".to_owned());
            }
            add("distribution", "hot-cold".into(), "");
            add("hot_requests", rounded(requests / 100.0).into(), "");
            add("hot_span", rounded(span / 100.0).into(), "");
        }
        _ => job.remark(format!(
            "`random_distribution={}` is not modelled, so addresses are uniform.",
            excerpt(&text)
        )),
    }
    Ok(extra)
}
