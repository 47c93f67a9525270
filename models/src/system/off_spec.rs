//! Values that can be simulated, though the specifications do not allow them.

use gpuiosim_sim_core::Duration;

use super::machine::Machine;
use crate::base::Note;

/// NVMe counts the time of interrupt coalescing in a byte of these.
const COALESCING_STEP: Duration = Duration::from_us(100);

pub(super) fn notes(machine: &Machine) -> Vec<Note> {
    let mut texts = Vec::new();
    for nvme in machine.nvme_drives().iter().map(|drive| &drive.params.nvme) {
        if !nvme.burst.is_power_of_two() {
            texts.push(format!(
                "NVMe's arbitration burst is a power of two, and `ssd.nvme.burst` is {}.",
                nvme.burst
            ));
        }
        let time = nvme.coalesce_time;
        if nvme.coalesce_count > 1
            && (!time.0.is_multiple_of(COALESCING_STEP.0) || time > COALESCING_STEP * 255)
        {
            texts.push(format!(
                "NVMe coalesces in steps of 100 us up to 25.5 ms, and `ssd.nvme.coalesce_time` is {time}."
            ));
        }
    }
    let links = machine.tree.all().filter_map(|endpoint| machine.tree.up(endpoint));
    texts.extend(
        links.filter(|(_, link)| !link.is_specified()).map(|(_, link)| format!("PCIe has no {link} link.")),
    );
    texts.into_iter().map(|text| Note::new("off-spec", text)).collect()
}
