//! The limits that the system puts on the process's memory: its cgroups', `ulimit -d` and `-v`, and the machine's size.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs, hint};

use tracing::{info, warn};

use crate::config::Config;
use crate::memory;

/// Each as `/proc/self/limits` names it, with the field of `/proc/self/status` that it bounds.
const RLIMITS: [(&str, &str); 2] = [("Max data size", "VmData:"), ("Max address space", "VmSize:")];

/// For the stacks of threads that are yet to start.
const STACKS_BYTES: usize = 16 << 20;

/// cgroup v1 has no word for "unlimited", only a huge number.
const UNLIMITED_BYTES: usize = 1 << 60;

/// An rlimit counts address space, which an arena of an allocator neither gives back nor lends to another.
/// So under one, this runs the program anew with a single arena, which merges free space at once. Only the
/// environment can ask for that. Call it first of all.
pub fn use_one_arena_under_rlimit() {
    const JEMALLOC: &str = "_RJEM_MALLOC_CONF";
    let mut args = env::args_os();
    if rlimit_bytes().is_some()
        && env::var_os(JEMALLOC).is_none()
        && let (Ok(program), Some(name)) = (env::current_exe(), args.next())
    {
        let options =
            [(JEMALLOC, "narenas:1,oversize_threshold:0,dirty_decay_ms:0"), ("MALLOC_ARENA_MAX", "1")];
        // On a failure the server goes on as it is, and merely has less room.
        _ = Command::new(program).arg0(name).args(args).envs(options).exec();
    }
}

/// Makes the lowest of the limits the server's own.
pub(super) fn adopt_limit() {
    measure_machine();
    let cgroup = cgroup_bytes(&read("/proc/self/cgroup"), Path::new("/sys/fs/cgroup"));
    let limits = [cgroup.zip(Some("its cgroup")), rlimit_bytes().zip(Some("`ulimit -d` or `-v`"))];
    let Some((bytes, source)) = limits.into_iter().flatten().min() else { return };
    info!("The server's memory is limited to {} MiB by {source}", bytes >> 20);
    memory::set_limit(bytes);
    if Some(bytes) != cgroup {
        map_heap(bytes);
    }
}

pub(super) fn measure_machine() {
    let totals = read("/proc/meminfo");
    if let Some(bytes) = bytes_after("MemTotal:", &totals) {
        memory::set_machine_bytes(bytes + bytes_after("SwapTotal:", &totals).unwrap_or(0));
    }
}

/// Says so if the limit, and not `maxmemory`, bounds the data.
pub(super) fn log_maxmemory(config: &Config) {
    let bytes = memory::effective_maxmemory(config.maxmemory);
    if config.maxmemory > bytes {
        warn!("maxmemory acts as {} MiB, which is 80% of the server's memory limit", bytes >> 20);
    } else if config.maxmemory == 0 && memory::limit_bytes().is_some() {
        info!("With no maxmemory, writes that add data are refused from {} MiB on", bytes >> 20);
    }
}

/// jemalloc never joins two of its mappings, so space that small values have left would be of no use to a
/// large one. A block that is freed untouched leaves it one mapping for all, and takes no memory.
fn map_heap(limit_bytes: usize) {
    // The allocator may round this up by a quarter.
    let (mut block, bytes) = (Vec::<u8>::new(), limit_bytes / 4 * 3);
    _ = block.try_reserve_exact(bytes);
    hint::black_box(block);
}

/// What the lowest rlimit leaves for the heap.
fn rlimit_bytes() -> Option<usize> {
    let (limits, status) = (read("/proc/self/limits"), read("/proc/self/status"));
    let left = |(limit, usage)| {
        let taken = bytes_after(usage, &status)? + STACKS_BYTES;
        Some(number_after(limit, &limits)?.saturating_sub(taken))
    };
    RLIMITS.into_iter().filter_map(left).min()
}

/// The lowest limit of the `groups` that the process is in, and of their parents. A container may have its
/// own group mounted at the `root`, which the walk up reaches too.
fn cgroup_bytes(groups: &str, root: &Path) -> Option<usize> {
    let of_group = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file, label) = match controllers {
            "" => ("", "memory.max", ""),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("memory", "memory.stat", "hierarchical_memory_limit")
            }
            _ => return None,
        };
        let folders = Path::new(path.trim_start_matches('/')).ancestors();
        folders
            .filter_map(|folder| number_after(label, &read(root.join(mount).join(folder).join(file))))
            .min()
    };
    groups.lines().filter_map(of_group).min().filter(|&bytes| bytes < UNLIMITED_BYTES)
}

/// For a figure that `/proc` gives in KiB.
pub(super) fn bytes_after(label: &str, text: &str) -> Option<usize> {
    Some(number_after(label, text)? << 10)
}

fn number_after(label: &str, text: &str) -> Option<usize> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

pub(super) fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

#[test]
fn the_lowest_limit_of_a_cgroup_and_its_parents_counts() {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in [
        ("slice/memory.max", "5000\n"),
        ("slice/loose/memory.max", "max\n"),
        ("slice/tight/memory.max", "4000\n"),
        ("free/memory.max", "max\n"),
        ("memory/memory.stat", "cache 1\nhierarchical_memory_limit 9223372036854771712\n"),
        ("memory/old/memory.stat", "cache 1\nhierarchical_memory_limit 3000\n"),
    ] {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let limit = |groups| cgroup_bytes(groups, root.path());
    assert_eq!(limit("0::/slice/loose\n"), Some(5000));
    assert_eq!(limit("0::/slice/tight\n"), Some(4000));
    assert_eq!(limit("5:cpu:/slice\n4:memory:/old/unseen\n0::/\n"), Some(3000));
    assert_eq!(limit("4:memory:/\n0::/free\n"), None);
    assert_eq!(cgroup_bytes("0::/\n", &root.path().join("slice")), Some(5000));
}
