//! One tenant's way for transfers of one class.

use super::ClassId;
use super::channel::{Channel, Discipline};
use super::reservoir::{Reservoir, ReservoirId};

/// The class of a tenant's requests.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Membership {
    pub class: ClassId,
    /// If the tenant has fewer threads than others of its class: the class that it has alone.
    pub slower: Option<ClassId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Lane {
    /// None for what goes on apart from the tenants.
    pub tenant: Option<usize>,
    pub node: usize,
    /// Once its reservoirs are full.
    pub sustained: Membership,
    /// The most requests that the tenant has in flight, over all its lanes.
    pub most_depth: u32,
    pub discipline: Discipline,
    /// What its writes fill, from the first, and their class until each is full.
    pub reservoirs: Vec<(ReservoirId, Membership)>,
    /// Whether it carries the workload's own requests.
    pub is_counted: bool,
    /// How many times as fast as its class's probes say it goes, where a probe of the whole job has shown that.
    pub correction: f64,
}

impl Lane {
    pub fn apart(node: usize, class: ClassId, most_depth: u32) -> Self {
        Self {
            tenant: None,
            node,
            sustained: Membership { class, slower: None },
            most_depth,
            discipline: Discipline::Queue,
            reservoirs: Vec::new(),
            is_counted: false,
            correction: 1.0,
        }
    }
}

/// A lane as a run goes on.
pub(super) struct OpenLane {
    pub lane: Lane,
    pub channel: Channel,
    pub request_bytes: f64,
    pub rate: f64,
    /// The requests in flight, and the class that they have now.
    pub depth: u32,
    pub member: Membership,
    /// Whether its transfers have ended, but the drives still program what their buffers took.
    pub is_draining: bool,
    pub has_ended_one: bool,
    /// Bytes moved, and the seconds that requests have been in flight.
    pub moved: f64,
    pub in_flight: f64,
}

impl OpenLane {
    pub fn new(lane: Lane, request_bytes: f64) -> Self {
        let (channel, member) = (Channel::new(lane.discipline), lane.sustained);
        Self {
            lane,
            channel,
            request_bytes,
            rate: 0.0,
            depth: 0,
            member,
            is_draining: false,
            has_ended_one: false,
            moved: 0.0,
            in_flight: 0.0,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.is_draining || self.channel.depth() > 0
    }

    pub fn first_reservoir(&self) -> Option<usize> {
        self.lane.reservoirs.first().map(|stage| stage.0.0)
    }

    /// The reservoirs ahead of its writes that have room, and their class until each is full.
    pub fn with_room<'a>(&'a self, all: &'a [Reservoir]) -> impl Iterator<Item = (usize, Membership)> + 'a {
        let ahead = self.lane.reservoirs.iter().skip(self.is_draining.into());
        ahead.map(|&(ReservoirId(index), class)| (index, class)).filter(|&(index, _)| !all[index].is_full())
    }
}
