//! What a service manager needs to see: a pid file, and word of when the server is ready.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::{env, fs, io};

use socket2::{SockAddr, SockRef};
use tracing::warn;

use crate::config::{Config, Supervised};

/// The pid file, which is removed when this is dropped.
///
/// Make it once the ports are bound, so that a second server that fails to start leaves the first one's alone.
pub struct Pidfile(PathBuf);

impl Pidfile {
    /// A failure is only a warning, as stock config files name a path that only root may write.
    pub fn create(config: &Config) -> Option<Self> {
        let path = config.dir.join(config.pidfile.as_ref()?);
        let written = fs::write(&path, format!("{}\n", std::process::id()));
        written.inspect_err(|error| warn!("Cannot write pidfile {}: {error}", path.display())).ok()?;
        Some(Self(path))
    }
}

impl Drop for Pidfile {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

/// systemd's notification socket, if `supervised` asks for it and systemd gave one.
pub struct Supervisor(Option<OsString>);

impl Supervisor {
    pub fn of(config: &Config) -> Self {
        Self(env::var_os("NOTIFY_SOCKET").filter(|_| config.supervised != Supervised::No))
    }

    pub(super) fn is_present(&self) -> bool {
        self.0.is_some()
    }

    /// The data is loaded and clients are being served.
    pub fn ready(&self) {
        self.notify("STATUS=Ready to accept connections\nREADY=1\n");
    }

    pub fn stopping(&self) {
        self.notify("STOPPING=1\n");
    }

    fn notify(&self, state: &str) {
        if let Some(socket) = &self.0
            && let Err(error) = send(socket.as_bytes(), state)
        {
            warn!("Cannot notify systemd: {error}");
        }
    }
}

fn send(socket: &[u8], state: &str) -> io::Result<usize> {
    // A leading `@` stands for the zero byte of an abstract address.
    let path = socket.strip_prefix(b"@").map_or(socket.to_vec(), |name| [b"\0", name].concat());
    let address = SockAddr::unix(std::ffi::OsStr::from_bytes(&path))?;
    SockRef::from(&UnixDatagram::unbound()?).send_to(state.as_bytes(), &address)
}
