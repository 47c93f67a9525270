//! Parity that the CPU computes in place, as Linux's software RAID does, though with no cache of rows.
//!
//! Two writes to one row do not wait for each other.

use super::striping::ParityParams;
use crate::base::{Op, Request, Stage};
use crate::stack::executor::cpu::{AfterStep, Assembler, Code, Context, Label};

/// Reads what parity needs of the rows that a write covers only in part, or writes the new of all its rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ParityStep {
    op: Op,
    part: Label,
}

/// A write to the array, where `part` moves a row's data or its parity.
pub(crate) fn write(asm: &mut Assembler, params: ParityParams, part: Code) -> Code {
    let part = asm.routine(part);
    let [old, new] = [Op::Read, Op::Write].map(|op| ParityStep { op, part });
    Code::from(old).then(asm.per_page(Stage::Submit, params.host_cycles)).then(new)
}

impl ParityStep {
    pub fn act(self, cpu: &mut Context) -> AfterStep {
        let Request { offset, bytes, address, .. } = *cpu.request();
        let rows = cpu.stripe().rows(offset..offset + bytes);
        let due = rows.flat_map(|(written, read)| if self.op == Op::Write { written } else { read });
        for range in due.filter(|range| !range.is_empty()) {
            let part = cpu.spawn(self.part, self.op, range.start, range.end - range.start);
            cpu.other(part).address = address;
        }
        cpu.join()
    }
}
