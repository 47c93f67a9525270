//! The PCIe trees of every node, and which devices can reach each other.
//!
//! Peer traffic turns in the nearest common switch, or goes through the root complex if there is none or ACS
//! redirects it, as Linux's p2pdma decides.

use super::params::PeerReach;
use super::{Link, PlaceKind, TopologyParams};
use crate::base::Endpoint;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ElementKind {
    Socket,
    Entry(PlaceKind),
}

#[derive(Clone, Debug)]
pub(super) struct Element {
    pub name: String,
    pub kind: ElementKind,
    pub up: Option<(Endpoint, Link)>,
    pub retimers: u32,
    pub device_type: Option<String>,
}

impl Element {
    pub fn socket(name: String) -> Self {
        Self { name, kind: ElementKind::Socket, up: None, retimers: 0, device_type: None }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    pub(super) elements: Vec<Element>,
}

/// The elements that traffic leaves on its way up, and enters on its way down.
pub(super) struct Path {
    pub up: Vec<Endpoint>,
    pub down: Vec<Endpoint>,
    /// The sockets where it enters and leaves the root complexes, unless it turns in a switch.
    pub sockets: Option<(Endpoint, Endpoint)>,
}

impl Tree {
    pub(super) fn add(&mut self, element: Element) -> Endpoint {
        self.elements.push(element);
        Endpoint(self.elements.len() as u32 - 1)
    }

    /// Names flash that is on no PCIe link.
    pub fn add_unlinked_drive(&mut self, name: String, device_type: Option<&str>) -> Endpoint {
        let (kind, device_type) = (ElementKind::Entry(PlaceKind::Ssd), device_type.map(str::to_owned));
        self.add(Element { kind, device_type, ..Element::socket(name) })
    }

    pub fn all(&self) -> impl Iterator<Item = Endpoint> + use<> {
        (0..self.elements.len() as u32).map(Endpoint)
    }

    pub(super) fn element(&self, endpoint: Endpoint) -> &Element {
        &self.elements[endpoint.index()]
    }

    pub fn name(&self, endpoint: Endpoint) -> &str {
        &self.element(endpoint).name
    }

    /// The name under which a socket's or a switch's resources are reported.
    pub fn table_name(&self, endpoint: Endpoint) -> String {
        let Element { name, kind, .. } = self.element(endpoint);
        let is_device = matches!(kind, ElementKind::Entry(PlaceKind::Gpu | PlaceKind::Ssd | PlaceKind::Nic));
        if is_device || name.starts_with("target") { name.clone() } else { format!("topology.{name}") }
    }

    /// Its parent, and the link between them.
    pub fn up(&self, endpoint: Endpoint) -> Option<(Endpoint, Link)> {
        self.element(endpoint).up
    }

    /// None for a socket.
    pub fn place_kind(&self, endpoint: Endpoint) -> Option<PlaceKind> {
        match self.element(endpoint).kind {
            ElementKind::Socket => None,
            ElementKind::Entry(kind) => Some(kind),
        }
    }

    pub fn device_type(&self, endpoint: Endpoint) -> Option<&str> {
        self.element(endpoint).device_type.as_deref()
    }

    pub fn is_socket(&self, endpoint: Endpoint) -> bool {
        self.element(endpoint).kind == ElementKind::Socket
    }

    pub fn of_kind(&self, kind: PlaceKind) -> impl Iterator<Item = Endpoint> {
        self.all().filter(move |&endpoint| self.element(endpoint).kind == ElementKind::Entry(kind))
    }

    /// The endpoint, then each of its ancestors up to its socket.
    fn lineage(&self, endpoint: Endpoint) -> impl Iterator<Item = Endpoint> {
        std::iter::successors(Some(endpoint), |&below| Some(self.element(below).up?.0))
    }

    pub fn socket_of(&self, endpoint: Endpoint) -> Endpoint {
        self.lineage(endpoint).last().unwrap_or(endpoint)
    }

    /// The RAID card or HBA that a drive is behind.
    pub fn card_of(&self, drive: Endpoint) -> Option<Endpoint> {
        self.lineage(drive).find(|&above| self.element(above).kind == ElementKind::Entry(PlaceKind::Hba))
    }

    pub(super) fn path(&self, from: Endpoint, to: Endpoint, redirect: bool) -> Path {
        let (mut up, mut down): (Vec<_>, Vec<_>) = (self.lineage(from).collect(), self.lineage(to).collect());
        let mut sockets = up.pop().zip(down.pop());
        while !redirect && up.len() > 1 && up.last() == down.last() {
            (_, _, sockets) = (up.pop(), down.pop(), None);
        }
        down.reverse();
        Path { up, down, sockets }
    }

    pub fn share_a_switch(&self, a: Endpoint, b: Endpoint) -> bool {
        self.path(a, b, false).sockets.is_none()
    }

    /// Orders endpoints of one node by nearness: within a switch, then a socket, then by links.
    pub fn distance(&self, a: Endpoint, b: Endpoint) -> (u8, usize) {
        let path = self.path(a, b, false);
        (path.sockets.map_or(0, |(from, to)| if from == to { 1 } else { 2 }), path.up.len() + path.down.len())
    }

    /// Why two devices of one node cannot exchange data directly: the key to blame, and a clause.
    pub fn peer_obstacle(
        &self,
        a: Endpoint,
        b: Endpoint,
        params: &TopologyParams,
    ) -> Option<(&'static str, String)> {
        let (name_a, name_b) = (self.name(a), self.name(b));
        if let Some((drive, card)) =
            [a, b].into_iter().find_map(|device| Some((device, self.card_of(device)?)))
        {
            return Some((
                "topology.tree",
                format!("{} is behind the card {}", self.name(drive), self.name(card)),
            ));
        }
        let why = match (params.peer_to_peer, self.path(a, b, params.redirects()).sockets) {
            (PeerReach::None, _) => "the platform refuses peer traffic".to_owned(),
            (PeerReach::SameSwitch, Some(_)) => {
                format!(
                    "traffic between {name_a} and {name_b} reaches the root complex, which refuses peer traffic"
                )
            }
            (PeerReach::SameSocket, Some((from, to))) if from != to => {
                format!(
                    "{name_a} and {name_b} are on different sockets, and the platform refuses peer traffic between them"
                )
            }
            _ => return None,
        };
        Some(("topology.peer_to_peer", why))
    }

    /// The switches and sockets between two devices, as text.
    pub fn describe_route(&self, from: Endpoint, to: Endpoint, redirect: bool) -> String {
        let Path { up, down, sockets } = self.path(from, to, redirect);
        let turn = match sockets {
            Some((entry, exit)) if entry != exit => vec![entry, exit],
            _ => up
                .last()
                .and_then(|&top| self.element(top).up)
                .map(|(parent, _)| parent)
                .into_iter()
                .collect(),
        };
        let names: Vec<_> = up.into_iter().chain(turn).chain(down).map(|stop| self.name(stop)).collect();
        names.join(" > ")
    }

    /// Draws a socket and all that hangs from it.
    pub fn draw(&self, socket: Endpoint, lines: &mut Vec<String>) {
        lines.push(self.name(socket).to_owned());
        self.draw_children(socket, "", lines);
    }

    fn draw_children(&self, parent: Endpoint, indent: &str, lines: &mut Vec<String>) {
        let link_to_parent = |child| Some((child, self.element(child).up.filter(|up| up.0 == parent)?.1));
        let children: Vec<_> = self.all().filter_map(link_to_parent).collect();
        for (index, &(child, link)) in children.iter().enumerate() {
            let Element { name, kind, retimers, device_type, .. } = self.element(child);
            let (branch, below) =
                if index + 1 == children.len() { ("└─", "   ") } else { ("├─", "│  ") };
            let mut line = format!("{indent}{branch} {name}  {link}");
            line.extend((*kind == ElementKind::Entry(PlaceKind::Hba)).then_some(", RAID card or HBA"));
            line.extend((*retimers > 0).then(|| format!(", retimers: {retimers}")));
            line.extend(device_type.as_ref().map(|name| format!(", type {name}")));
            lines.push(line);
            self.draw_children(child, &format!("{indent}{below}"), lines);
        }
    }
}
