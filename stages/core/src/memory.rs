//! How much memory a command may plan with.

/// Where nothing tells.
const FALLBACK: usize = 4 << 30;

/// Four fifths of the least of what is free, what the container allows, what Slurm allotted, and
/// what `ulimit` leaves.
pub fn usable_bytes() -> usize {
    let variable = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
    let by_cpu = variable("SLURM_MEM_PER_CPU").zip(variable("SLURM_CPUS_ON_NODE"));
    let allotted = variable("SLURM_MEM_PER_NODE").or(by_cpu.map(|(mb, cpus)| mb * cpus));
    let limits = [
        number("/proc/meminfo", "MemAvailable:").map(|kib| kib << 10),
        number("/sys/fs/cgroup/memory.max", ""),
        allotted.filter(|&mb| mb > 0).map(|mb| mb << 20),
    ];
    capped_bytes(limits.into_iter().flatten().min().unwrap_or(FALLBACK) / 5 * 4)
}

/// `wanted`, or four fifths of what `ulimit -v` and `-d` leave. Past those, an allocation aborts.
pub fn capped_bytes(wanted: usize) -> usize {
    let left = |(limit, used): (&str, &str)| {
        let used = number("/proc/self/status", used)? << 10;
        Some(number("/proc/self/limits", limit)?.saturating_sub(used) / 5 * 4)
    };
    let caps = [("Max address space", "VmSize:"), ("Max data size", "VmData:")];
    caps.into_iter().filter_map(left).fold(wanted, usize::min)
}

/// The number after a line's `label`; none for `unlimited` or `max`.
fn number(path: &str, label: &str) -> Option<usize> {
    let text = std::fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
}
