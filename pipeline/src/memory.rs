//! How much memory a command may plan with.

/// Where nothing tells.
const FALLBACK: usize = 4 << 30;

/// Four fifths of the least of what is free, what the container allows, and what Slurm allotted.
pub(crate) fn usable_bytes() -> usize {
    let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
    let variable = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
    let free = read("/proc/meminfo").lines().find_map(|line| {
        line.strip_prefix("MemAvailable:")?.split_whitespace().next()?.parse::<usize>().ok()
    });
    let by_cpu = variable("SLURM_MEM_PER_CPU").zip(variable("SLURM_CPUS_ON_NODE"));
    let allotted = variable("SLURM_MEM_PER_NODE").or(by_cpu.map(|(mb, cpus)| mb * cpus));
    let limits = [
        free.map(|kib| kib << 10),
        read("/sys/fs/cgroup/memory.max").trim().parse().ok(),
        allotted.filter(|&mb| mb > 0).map(|mb| mb << 20),
    ];
    limits.into_iter().flatten().min().unwrap_or(FALLBACK) / 5 * 4
}
