//! Wide vector instructions, in a binary that also runs where there are none.

/// Runs `work`, compiled for AVX2 if the processor has it. Only code that is inlined into the closure
/// gains, so it and its hot functions need `#[inline(always)]`. The results are the same either way.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = pulp::x86::V3::try_new() {
        return avx2.vectorize(work);
    }
    work()
}
