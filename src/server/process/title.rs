//! The command line, which `ps` shows to every user of the machine.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

/// Where `arg_end` is among the fields of `/proc/self/stat` that follow the program's name.
const ARG_END_FIELD: usize = 46;

/// Overwrites `args`, which are the last of the process's own, with zeros. This needs Linux.
pub fn erase_last_args(args: &[OsString]) -> io::Result<()> {
    if args.is_empty() {
        return Ok(());
    }
    let zeros = vec![0; args.iter().map(|arg| arg.len() + 1).sum()];
    let start = end_of_args()?.and_then(|end| end.checked_sub(zeros.len() as u64));
    let start = start.ok_or(io::ErrorKind::Unsupported)?;
    File::options().write(true).open("/proc/self/mem")?.write_all_at(&zeros, start)
}

fn end_of_args() -> io::Result<Option<u64>> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    Ok(stat.rsplit_once(") ").and_then(|(_, fields)| fields.split(' ').nth(ARG_END_FIELD)?.parse().ok()))
}
