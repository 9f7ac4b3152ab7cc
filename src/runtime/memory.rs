//! What the system will give: the allocator, and the container that the process runs in.

use std::sync::OnceLock;

use sysinfo::System;

/// Left free beside a checked allocation, for vectors and the matrix product's own buffers.
const HEADROOM: usize = 96 << 20;
/// One stage of the work may take this share of a container's memory.
const CONTAINER_SHARE: f64 = 0.5;
/// Smaller requests are not worth reading the container's accounts.
const LARGE_REQUEST: usize = 16 << 20;

/// A container's limit and the memory in use that it cannot reclaim, if the limit is below the machine's.
fn container() -> Option<(usize, usize)> {
    let mut system = System::new();
    system.refresh_memory();
    let limits = system.cgroup_limits().filter(|limits| limits.total_memory < system.total_memory())?;
    Some((limits.total_memory.try_into().ok()?, limits.rss.try_into().ok()?))
}

/// The most that one stage may hold in this container. It does not depend on what is in use.
pub(super) fn container_limit() -> Option<usize> {
    static LIMIT: OnceLock<Option<usize>> = OnceLock::new();
    *LIMIT.get_or_init(|| container().map(|(limit, _)| (CONTAINER_SHARE * limit as f64) as usize))
}

/// Asks the allocator, without touching a page.
pub(super) fn allocator_has(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes.saturating_add(HEADROOM)).is_ok();
    std::hint::black_box(&probe);
    granted
}

/// A container lets any allocation succeed, and kills the process when the pages are touched.
pub(super) fn container_has(bytes: usize) -> bool {
    let left = || container().map_or(usize::MAX, |(limit, used)| limit.saturating_sub(used));
    bytes < LARGE_REQUEST || container_limit().is_none() || bytes.saturating_add(HEADROOM) <= left()
}
