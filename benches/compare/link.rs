//! The ways to reach a server, each as a stream that never blocks.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Via {
    Tcp,
    Resp3,
    Unix,
    Tls,
}

pub trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

/// Where one server listens.
pub struct Endpoints {
    pub port: u16,
    socket: PathBuf,
    tls: Option<(u16, Arc<ClientConfig>)>,
    /// What makes the server listen there.
    pub flags: Vec<String>,
}

impl Endpoints {
    /// TLS is only on request, as a peer may be built without it.
    pub fn new(dir: &Path, wants_tls: bool) -> Result<Self> {
        let (port, socket) = (free_port()?, dir.join("socket"));
        let flags =
            ["--bind", "127.0.0.1", "--port", &port.to_string(), "--unixsocket", &socket.to_string_lossy()];
        let flags = flags.map(String::from).into();
        let mut endpoints = Self { port, socket, tls: None, flags };
        if wants_tls {
            endpoints.add_tls(dir)?;
        }
        Ok(endpoints)
    }

    fn add_tls(&mut self, dir: &Path) -> Result<()> {
        let (port, identity) = (free_port()?, rcgen::generate_simple_self_signed(["localhost".into()])?);
        self.flags.extend(["--tls-port", &port.to_string(), "--tls-auth-clients", "no"].map(String::from));
        for (name, pem) in [("cert", identity.cert.pem()), ("key", identity.signing_key.serialize_pem())] {
            fs::write(dir.join(name), pem)?;
            self.flags.extend([format!("--tls-{name}-file"), dir.join(name).to_string_lossy().into()]);
        }
        #[allow(deprecated, reason = "the server is built with this provider alone")]
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let mut roots = RootCertStore::empty();
        roots.add(identity.cert.der().clone())?;
        self.tls = Some((
            port,
            Arc::new(
                builder
                    .with_safe_default_protocol_versions()?
                    .with_root_certificates(roots)
                    .with_no_client_auth(),
            ),
        ));
        Ok(())
    }

    pub fn connect(&self, via: Via) -> Result<Box<dyn Stream>> {
        if via == Via::Unix {
            let socket = UnixStream::connect(&self.socket)?;
            socket.set_nonblocking(true)?;
            return Ok(Box::new(socket));
        }
        let tls = self.tls.clone().filter(|_| via == Via::Tls);
        let mut socket =
            TcpStream::connect((Ipv4Addr::LOCALHOST, tls.as_ref().map_or(self.port, |tls| tls.0)))?;
        socket.set_nodelay(true)?;
        let Some((_, config)) = tls else {
            socket.set_nonblocking(true)?;
            return Ok(Box::new(socket));
        };
        let mut session = ClientConnection::new(config, "localhost".try_into()?)?;
        session.complete_io(&mut socket)?;
        socket.set_nonblocking(true)?;
        Ok(Box::new(StreamOwned::new(session, socket)))
    }
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}
