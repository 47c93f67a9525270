//! A hint to the processor, for state that has lain untouched since long ago in simulated time.

const LINE_BYTES: usize = 64;

/// Starts to bring a value into the processor's cache. It changes no result, and does nothing but on x86-64.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    let lines = size_of::<T>().div_ceil(LINE_BYTES);
    let start = std::ptr::from_ref(value).cast::<i8>();
    (0..lines).for_each(|line| prefetch_line(start.wrapping_add(line * LINE_BYTES)));
    if align_of::<T>() < LINE_BYTES.min(size_of::<T>()) {
        prefetch_line(start.wrapping_add(size_of::<T>() - 1));
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
#[inline(always)]
fn prefetch_line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch reads nothing and cannot fault, and every x86-64 processor has the SSE that it needs.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn prefetch_line(_address: *const i8) {}
