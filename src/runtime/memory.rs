//! What the system will give.

/// Left free beside a checked allocation, for vectors and the matrix product's own buffers.
const HEADROOM: usize = 96 << 20;

/// Asks the allocator, without touching a page.
pub(super) fn system_has(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes.saturating_add(HEADROOM)).is_ok();
    std::hint::black_box(&probe);
    granted
}
