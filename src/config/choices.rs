//! The settings whose value is one word out of a few.

use super::format::{Format, Invalid, Value, choose};

macro_rules! choices {
    ($($(#[$meta:meta])* $name:ident { $($variant:ident = $word:literal),* $(,)? })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl $name {
            /// The word that a config file has for it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $word),* }
            }
        }

        impl Value for $name {
            fn parse(text: &[u8]) -> Result<Self, Invalid> {
                Ok([$(Self::$variant),*][choose(text, &[$($word),*])?])
            }

            fn render(&self) -> Vec<u8> {
                self.name().into()
            }
        }
    )*};
}

choices! {
    /// Which keys go when memory is full. "Volatile" ones have an expiry; LRM is least recently modified.
    MaxmemoryPolicy {
        VolatileLru = "volatile-lru",
        VolatileLfu = "volatile-lfu",
        VolatileRandom = "volatile-random",
        VolatileTtl = "volatile-ttl",
        VolatileLrm = "volatile-lrm",
        AllkeysLru = "allkeys-lru",
        AllkeysLfu = "allkeys-lfu",
        AllkeysRandom = "allkeys-random",
        AllkeysLrm = "allkeys-lrm",
        NoEviction = "noeviction",
    }
    /// When the append log is forced to the disk.
    AppendFsync { Everysec = "everysec", Always = "always", No = "no" }
    /// The least important lines that the server's log shows.
    LogLevel { Debug = "debug", Verbose = "verbose", Notice = "notice", Warning = "warning", Nothing = "nothing" }
    /// Who may do something dangerous.
    Permission { No = "no", Yes = "yes", Local = "local" }
    /// The service manager to report readiness to.
    Supervised { Systemd = "systemd", Auto = "auto", No = "no" }
    /// Whether a TLS client must show a certificate.
    TlsAuthClients { No = "no", Yes = "yes", Optional = "optional" }
    /// What clients are told to reach a node of a cluster by.
    EndpointType { Ip = "ip", Hostname = "hostname", Unknown = "unknown-endpoint" }
    /// The field of a TLS client's certificate that names its user.
    TlsAuthClientsUser { CommonName = "CN", Off = "off" }
    /// The kind of program that syslog takes the server for.
    SyslogFacility {
        User = "user",
        Local0 = "local0",
        Local1 = "local1",
        Local2 = "local2",
        Local3 = "local3",
        Local4 = "local4",
        Local5 = "local5",
        Local6 = "local6",
        Local7 = "local7",
    }
    /// The channels that a new ACL user starts with.
    AclPubsubDefault { AllChannels = "allchannels", ResetChannels = "resetchannels" }
}

impl MaxmemoryPolicy {
    /// Whether keys carry an access count in place of an access time.
    pub fn is_lfu(self) -> bool {
        matches!(self, Self::VolatileLfu | Self::AllkeysLfu)
    }
}

impl Permission {
    /// `is_local` is whether the client came over loopback or the Unix socket.
    pub fn allows(self, is_local: bool) -> bool {
        self == Self::Yes || (self == Self::Local && is_local)
    }
}

/// A choice that no code branches on, so its word will do.
pub(super) struct OneOf(pub &'static [&'static str]);

impl Format<&'static str> for OneOf {
    fn read(&self, text: &[u8], field: &mut &'static str) -> Result<(), Invalid> {
        *field = self.0[choose(text, self.0)?];
        Ok(())
    }

    fn show(&self, field: &&'static str) -> Vec<u8> {
        field.as_bytes().to_vec()
    }
}
