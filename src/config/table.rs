//! The settings that Zest honours. Names, units and ranges are Redis's.

use std::path::PathBuf;

use super::choices::{
    AclPubsubDefault, AppendFsync, EndpointType, LogLevel, MaxmemoryPolicy, Permission, Supervised,
    SyslogFacility, TlsAuthClients, TlsAuthClientsUser,
};
use super::events::EventClasses;
use super::format::{Clamped, FileName, Fraction, INT, Integer, LONG, Mode, OrEmpty, Plain, Size, Words};
use super::inert::Inert;
use super::setting::settings;
use super::values::{
    BindAddress, ByClass, ClientMemoryLimit, HostAndPort, IoThreads, OutputLimits, Primary, Rename, SaveRule,
    ShutdownFlags, SlotStats, UserLine,
};

settings! {
    /// The value of every setting.
    pub struct Config at [] {
        // Network

        /// Addresses to listen on; `*` is all of them, and a leading `-` makes one optional.
        bind: Vec<BindAddress> = BindAddress::loopback(), Words, WORDS;
        /// TCP port; 0 turns plain TCP off.
        port: u16 = 6379, Integer(0, 65535);
        /// Path of a Unix socket to listen on.
        unixsocket: Option<PathBuf> = None, Plain, IMMUTABLE;
        /// Permission bits of the Unix socket, in octal; 0 leaves them to the umask.
        unixsocketperm: u32 = 0, Mode, IMMUTABLE;
        /// Connections that the kernel queues before they are accepted.
        tcp_backlog: i32 = 511, Integer(0, INT), IMMUTABLE;
        /// Seconds of silence before TCP probes a peer; 0 is never.
        tcp_keepalive: u64 = 300, Integer(0, INT);
        /// Seconds after which an idle client is closed; 0 is never.
        timeout: u64 = 0, Integer(0, INT);
        /// Turn away other machines while the default user has no password.
        protected_mode: bool = true, Plain;
        /// Threads that serve clients, the executor among them; auto follows the cores, and uses them only under load.
        io_threads: IoThreads = IoThreads::Auto, Plain, IMMUTABLE;
        /// With a number of io-threads, use them even when the load is light.
        io_threads_always_active: bool = true, Plain;

        // Process

        /// Run in the background.
        daemonize: bool = false, Plain, IMMUTABLE;
        /// Service manager to tell when the server is ready: systemd, auto or no.
        supervised: Supervised = Supervised::No, Plain, IMMUTABLE;
        /// File that holds the process id while the server runs.
        pidfile: Option<PathBuf> = None, Plain, IMMUTABLE;
        /// How much to log: debug, verbose, notice, warning or nothing.
        loglevel: LogLevel = LogLevel::Notice, Plain;
        /// File to append the log to; empty is standard output.
        logfile: Option<PathBuf> = None, Plain, IMMUTABLE;
        /// Send the log to syslog as well.
        syslog_enabled: bool = false, Plain, IMMUTABLE;
        /// The server's name in syslog.
        syslog_ident: String = "redis".into(), Plain, IMMUTABLE;
        /// Facility in syslog: user, or local0 to local7.
        syslog_facility: SyslogFacility = SyslogFacility::Local0, Plain, IMMUTABLE;
        /// Datagram socket of the syslog daemon.
        syslog_socket: PathBuf = "/dev/log".into(), Plain, IMMUTABLE, HIDDEN;
        /// Number of databases.
        databases: usize = 16, Integer(1, 1 << 20), IMMUTABLE;
        /// Rounds of background work a second, such as expiry; held between 1 and 500.
        hz: u32 = 10, Clamped(1, 500);
        /// Turn transparent huge pages off for this process.
        disable_thp: bool = false, Plain, IMMUTABLE;
        /// SHUTDOWN options for Ctrl-C: default, or any of save, nosave, now and force.
        shutdown_on_sigint: ShutdownFlags = ShutdownFlags::empty(), Plain, WORDS;
        /// SHUTDOWN options for SIGTERM.
        shutdown_on_sigterm: ShutdownFlags = ShutdownFlags::empty(), Plain, WORDS;
        /// Seconds that a shutdown waits for replicas to catch up.
        shutdown_timeout: u64 = 10, Integer(0, INT);

        // Access

        /// Password of the default user.
        requirepass: Option<Vec<u8>> = None, Plain, SENSITIVE;
        /// File of ACL users.
        aclfile: Option<PathBuf> = None, Plain, IMMUTABLE;
        /// Refusals that ACL LOG keeps.
        acllog_max_len: usize = 128, Integer(0, LONG);
        /// Channels of a new user: resetchannels or allchannels.
        acl_pubsub_default: AclPubsubDefault = AclPubsubDefault::ResetChannels, Plain;
        /// Who may CONFIG SET `dir` and `dbfilename`: no, local or yes.
        enable_protected_configs: Permission = Permission::No, Plain, IMMUTABLE;
        /// Who may call DEBUG: no, local or yes.
        enable_debug_command: Permission = Permission::No, Plain, IMMUTABLE;

        // TLS

        /// TCP port for TLS; 0 turns it off.
        tls_port: u16 = 0, Integer(0, 65535);
        /// The server's certificate chain, in PEM.
        tls_cert_file: Option<PathBuf> = None, Plain;
        /// The server's private key, in PEM.
        tls_key_file: Option<PathBuf> = None, Plain;
        /// Certificate chain to show to a primary, if not the server's own.
        tls_client_cert_file: Option<PathBuf> = None, Plain;
        /// Private key of that certificate.
        tls_client_key_file: Option<PathBuf> = None, Plain;
        /// Authorities that peers' certificates must lead to, in PEM.
        tls_ca_cert_file: Option<PathBuf> = None, Plain;
        /// Folder of further authorities.
        tls_ca_cert_dir: Option<PathBuf> = None, Plain;
        /// Whether clients must show a certificate: yes, optional or no.
        tls_auth_clients: TlsAuthClients = TlsAuthClients::Yes, Plain;
        /// Log a client in as the user that its certificate's common name is: CN or off.
        tls_auth_clients_user: TlsAuthClientsUser = TlsAuthClientsUser::Off, Plain;
        /// Reach the primary over TLS.
        tls_replication: bool = false, Plain;
        /// Use TLS on the cluster bus, and to reach the target of MIGRATE.
        tls_cluster: bool = false, Plain;
        /// Names of which another server's certificate must have one, with spaces between; empty is any.
        tls_expected_peer_name: Option<String> = None, Plain;
        /// Versions to allow, out of "TLSv1.2 TLSv1.3"; empty is both.
        tls_protocols: Option<String> = None, Plain;
        /// TLS 1.2 ciphers to allow, as one of OpenSSL's cipher strings.
        tls_ciphers: Option<String> = None, Plain;
        /// TLS 1.3 cipher suites to allow, with colons between.
        tls_ciphersuites: Option<String> = None, Plain;
        /// Pick a cipher by the server's order, not the client's.
        tls_prefer_server_ciphers: bool = false, Plain;
        /// Let clients resume TLS sessions.
        tls_session_caching: bool = true, Plain;
        /// TLS sessions kept for resuming.
        tls_session_cache_size: usize = 20 << 10, Integer(0, INT);
        /// Seconds for which a TLS session can be resumed; 0 is no limit.
        tls_session_cache_timeout: u64 = 300, Integer(0, INT);

        // Limits

        /// Most clients at once.
        maxclients: usize = 10_000, Integer(1, u32::MAX.into());
        /// Longest argument, and longest string value.
        proto_max_bulk_len: usize = 512 << 20, Size(1 << 20, LONG);
        /// Most input that one client may have waiting.
        client_query_buffer_limit: usize = 1 << 30, Size(1 << 20, LONG);
        /// Unsent replies at which a client is dropped: class, hard size, soft size, soft seconds.
        client_output_buffer_limit: OutputLimits = OutputLimits::default(), ByClass, WORDS;
        /// Memory at which keys are evicted or writes refused; 0 is no limit.
        maxmemory: usize = 0, Size(0, u64::MAX.into());
        /// What to evict: noeviction, volatile-ttl, or allkeys- or volatile- with lru, lfu, lrm or random.
        maxmemory_policy: MaxmemoryPolicy = MaxmemoryPolicy::NoEviction, Plain;
        /// Keys compared for each eviction.
        maxmemory_samples: usize = 5, Integer(1, 64);
        /// How long eviction may hold up a command, from 0 to 100.
        maxmemory_eviction_tenacity: u32 = 10, Integer(0, 100);
        /// Memory for all clients' buffers, as a size or a percentage of maxmemory; 0 is no limit.
        maxmemory_clients: ClientMemoryLimit = ClientMemoryLimit::Bytes(0), Plain;
        /// How slowly a key's access count grows.
        lfu_log_factor: u32 = 10, Integer(0, INT);
        /// Idle minutes that take one off a key's access count; 0 is never.
        lfu_decay_time: u64 = 1, Integer(0, INT);
        /// How hard the server looks for expired keys, from 1 to 10.
        active_expire_effort: u32 = 1, Integer(1, 10);
        /// A command that reads more memory than this runs beside other clients' commands; 0 is never.
        long_command_threshold: usize = 2 << 20, Size(0, LONG);
        /// Make ASYNC the default of FLUSHALL and FLUSHDB.
        lazyfree_lazy_user_flush: bool = false, Plain;
        /// Milliseconds that a script may run before other clients are told BUSY.
        busy_reply_threshold or "lua-time-limit": u64 = 5000, Integer(0, LONG);
        /// Keys that client-side caching tracks; 0 is no limit.
        tracking_table_max_keys: usize = 1_000_000, Integer(0, LONG);

        // Persistence

        /// Folder for the snapshot and the append log.
        dir: PathBuf = ".".into(), Plain, PROTECTED, NEEDS_DATA;
        /// Name of the snapshot.
        dbfilename: String = "dump.rdb".into(),
            OrEmpty(FileName("dbfilename can't be a path, just a filename")), PROTECTED;
        /// Pairs of seconds and changes after which a snapshot is saved; empty is never.
        save: Vec<SaveRule> = SaveRule::defaults(), Plain, WORDS;
        /// Refuse writes while snapshots fail.
        stop_writes_on_bgsave_error: bool = true, Plain;
        /// Compress long strings in snapshots.
        rdbcompression: bool = true, Plain;
        /// Write and check the snapshot's checksum.
        rdbchecksum: bool = true, Plain, IMMUTABLE;
        /// Log each write before it is acknowledged.
        appendonly: bool = true, Plain, NEEDS_DATA;
        /// When the log is forced to disk: always, everysec or no.
        appendfsync: AppendFsync = AppendFsync::Everysec, Plain;
        /// Stem of the names of the log's files.
        appendfilename: String = "appendonly.aof".into(),
            FileName("appendfilename can't be a path, just a filename"), IMMUTABLE;
        /// Name of the log's folder.
        appenddirname: String = "appendonlydir".into(),
            FileName("appenddirname can't be a path, just a dirname"), IMMUTABLE;
        /// Skip forcing the log to disk during a save or rewrite.
        no_appendfsync_on_rewrite: bool = false, Plain;
        /// Growth since its last rewrite, in percent, at which the log is rewritten; 0 is never.
        auto_aof_rewrite_percentage: u64 = 100, Integer(0, INT);
        /// Size below which the log is not rewritten.
        auto_aof_rewrite_min_size: usize = 64 << 20, Size(0, LONG);
        /// Note the time in the log each second, for `--check` with `--until`.
        aof_timestamp_enabled: bool = false, Plain;
        /// Start from a log whose last command is cut short.
        aof_load_truncated: bool = true, Plain;
        /// Start from a log whose end is damaged, if that costs fewer bytes than this.
        aof_load_corrupt_tail_max_size: u64 = 0, Integer(0, LONG);
        /// Microseconds to pause after saving each key in a child, for tests.
        rdb_key_save_delay: i64 = 0, Integer(-INT - 1, INT), HIDDEN;

        // Replication

        /// Host and port of the primary to follow.
        replicaof or "slaveof": Option<Primary> = None, HostAndPort, IMMUTABLE, WORDS;
        /// User to log in to the primary as.
        masteruser or "primaryuser": Option<Vec<u8>> = None, Plain, SENSITIVE;
        /// Password for the primary.
        masterauth or "primaryauth": Option<Vec<u8>> = None, Plain, SENSITIVE;
        /// Refuse clients' writes on a replica.
        replica_read_only or "slave-read-only": bool = true, Plain;
        /// Answer reads while the link to the primary is down.
        replica_serve_stale_data or "slave-serve-stale-data": bool = true, Plain;
        /// Leave eviction to the primary.
        replica_ignore_maxmemory or "slave-ignore-maxmemory": bool = true, Plain;
        /// Sentinel promotes the replica with the lowest priority, and never one with 0.
        replica_priority or "slave-priority": u32 = 100, Integer(0, INT);
        /// Let Sentinel name this replica to clients.
        replica_announced: bool = true, Plain;
        /// Address that this replica gives its primary.
        replica_announce_ip or "slave-announce-ip": Option<String> = None, Plain;
        /// Port that this replica gives its primary; 0 is the one it listens on.
        replica_announce_port or "slave-announce-port": u16 = 0, Integer(0, 65535);
        /// Recent writes kept so that a replica can resume.
        repl_backlog_size: usize = 1 << 20, Size(1, LONG);
        /// Seconds without replicas after which the backlog is freed; 0 is never.
        repl_backlog_ttl: u64 = 3600, Integer(0, LONG);
        /// Take it that a replica which is a Redis has the modules for JSON and sketches.
        repl_redis_has_modules: bool = false, Plain;
        /// Seconds of silence after which a replication link is dropped.
        repl_timeout: u64 = 60, Integer(1, INT);
        /// Seconds between pings to replicas.
        repl_ping_replica_period or "repl-ping-slave-period": u64 = 10, Integer(1, INT);
        /// Send a full sync straight to the socket.
        repl_diskless_sync: bool = true, Plain;
        /// Seconds to wait for more replicas before a diskless sync.
        repl_diskless_sync_delay: u64 = 5, Integer(0, INT);
        /// Waiting replicas at which that delay ends early; 0 is never.
        repl_diskless_sync_max_replicas: usize = 0, Integer(0, INT);
        /// Refuse writes with fewer replicas than this in step.
        min_replicas_to_write or "min-slaves-to-write": usize = 0, Integer(0, INT);
        /// Replicas that must have a write before any client hears of it.
        min_replicas_to_ack: usize = 0, Integer(0, INT);
        /// Seconds since its last acknowledgement for which a replica counts as in step.
        min_replicas_max_lag or "min-slaves-max-lag": u64 = 10, Integer(0, INT);

        // Cluster

        /// Run as a node of Redis Cluster.
        cluster_enabled: bool = false, Plain, IMMUTABLE;
        /// Name of the file in dir in which a node keeps what it knows of its cluster.
        cluster_config_file: String = "nodes.conf".into(), Plain, IMMUTABLE;
        /// TCP port of the cluster bus; 0 is the clients' port plus 10000.
        cluster_port: u16 = 0, Integer(0, 65535), IMMUTABLE;
        /// Milliseconds of silence after which a node is taken to have failed.
        cluster_node_timeout: u64 = 15_000, Integer(0, LONG);
        /// Milliseconds between pings to a node; 0 is half of the node timeout.
        cluster_ping_interval: u64 = 0, Integer(0, LONG), HIDDEN;
        /// Stop serving while any slot has no working primary.
        cluster_require_full_coverage: bool = true, Plain;
        /// Answer reads while the cluster is down.
        cluster_allow_reads_when_down: bool = false, Plain;
        /// Serve shard channels while the cluster is down.
        cluster_allow_pubsubshard_when_down: bool = true, Plain;
        /// Let a spare replica, or a primary that has lost its last slot, follow another primary.
        cluster_allow_replica_migration: bool = true, Plain;
        /// Replicas that a primary keeps when one of them moves to a primary that has none.
        cluster_migration_barrier: usize = 1, Integer(0, INT);
        /// Never stand for election when the primary fails.
        cluster_replica_no_failover or "cluster-slave-no-failover": bool = false, Plain;
        /// Node timeouts without its primary after which a replica no longer stands; 0 is no limit.
        cluster_replica_validity_factor or "cluster-slave-validity-factor": i64 = 10, Integer(0, INT);
        /// Unsent bytes at which a link of the bus is dropped; 0 is no limit.
        cluster_link_sendbuf_limit: usize = 0, Size(0, LONG);
        /// Address that the node gives the cluster, if not the one that others reach it by.
        cluster_announce_ip: String = String::new(), Plain;
        /// Port that the node gives the cluster; 0 is the one it listens on.
        cluster_announce_port: u16 = 0, Integer(0, 65535);
        /// The same for TLS.
        cluster_announce_tls_port: u16 = 0, Integer(0, 65535);
        /// The same for the bus.
        cluster_announce_bus_port: u16 = 0, Integer(0, 65535);
        /// Host name that the node gives the cluster.
        cluster_announce_hostname: String = String::new(), Plain;
        /// A name for the node that people can read.
        cluster_announce_human_nodename: String = String::new(), Plain;
        /// What redirections name a node by: ip, hostname or unknown-endpoint.
        cluster_preferred_endpoint_type: EndpointType = EndpointType::Ip, Plain;
        /// What CLUSTER SLOT-STATS gives besides key-count: yes, no, or any of cpu, net and mem.
        cluster_slot_stats_enabled: SlotStats = SlotStats::empty(), Plain, WORDS;
        /// Bytes of writes by which a migration's target may lag when its source holds writes for the handoff.
        cluster_slot_migration_handoff_max_lag_bytes: usize = 1 << 20, Size(0, LONG);
        /// Milliseconds for which a migration's source holds writes before it gives up.
        cluster_slot_migration_write_pause_timeout: i64 = 10_000, Integer(0, LONG);
        /// Milliseconds that a migration's target gets to catch up with the writes.
        cluster_slot_migration_sync_buffer_drain_timeout: i64 = 60_000, Integer(0, LONG), HIDDEN;
        /// Ended migrations that CLUSTER MIGRATION STATUS shows.
        cluster_slot_migration_max_archived_tasks: usize = 32, Integer(1, INT), HIDDEN;

        // Monitoring

        /// Microseconds from which a command enters SLOWLOG; -1 is never.
        slowlog_log_slower_than or "commandlog-execution-slower-than": i64 = 10_000, Integer(-1, LONG);
        /// Commands that SLOWLOG keeps.
        slowlog_max_len or "commandlog-slow-execution-max-len": usize = 128, Integer(0, LONG);
        /// Arguments that SLOWLOG keeps of a command.
        slowlog_entry_max_argc: usize = 32, Integer(2, INT);
        /// Bytes that SLOWLOG keeps of an argument.
        slowlog_entry_max_string_len: usize = 128, Size(1, LONG);
        /// Milliseconds from which LATENCY records a stall; 0 is never.
        latency_monitor_threshold: u64 = 0, Integer(0, LONG);
        /// Keep a histogram of each command's run time.
        latency_tracking: bool = true, Plain;
        /// Percentiles that INFO latencystats shows.
        latency_tracking_info_percentiles: Vec<f64> = vec![50.0, 99.0, 99.9], Words, WORDS;
        /// Keyspace events to publish, in Redis's letters, such as KEA.
        notify_keyspace_events: EventClasses = EventClasses::empty(), Plain;

        // Encodings

        /// Most members of a set kept as an intset.
        set_max_intset_entries: usize = 512, Integer(0, LONG);
        /// Most members of a set that is called a listpack.
        set_max_listpack_entries: usize = 0, Integer(0, LONG);
        /// Longest member of such a set.
        set_max_listpack_value: usize = 64, Integer(0, LONG);
        /// Most members of a sorted set kept as a listpack.
        zset_max_listpack_entries or "zset-max-ziplist-entries": usize = 128, Integer(0, LONG);
        /// Longest member of such a sorted set.
        zset_max_listpack_value or "zset-max-ziplist-value": usize = 64, Size(0, LONG);
        /// Most fields of a hash kept as a listpack.
        hash_max_listpack_entries or "hash-max-ziplist-entries": usize = 512, Integer(0, LONG);
        /// Longest field or value of such a hash.
        hash_max_listpack_value or "hash-max-ziplist-value": usize = 64, Size(0, LONG);
        /// Most elements in a list's block, or from -1 to -5 for 4 to 64 KiB.
        list_max_listpack_size or "list-max-ziplist-size": i64 = -2, Integer(-INT - 1, INT);
        /// Largest HyperLogLog kept in the sparse form.
        hll_sparse_max_bytes: usize = 3000, Size(0, LONG);
        /// Most bytes in a stream's block; 0 is no limit.
        stream_node_max_bytes: usize = 4096, Size(0, LONG);
        /// Most entries in a stream's block; 0 is no limit.
        stream_node_max_entries: usize = 100, Integer(0, LONG);
        /// Seconds for which a stream remembers an idempotent XADD.
        stream_idmp_duration: u64 = 100, Integer(1, 86_400);
        /// Idempotent XADDs that a stream remembers for each producer.
        stream_idmp_maxsize: usize = 100, Integer(1, 10_000);
        /// Share of false positives in a Bloom filter that is made without one.
        bf_error_rate: f64 = 0.01, Fraction;
        /// Items that such a filter holds before it grows.
        bf_initial_size: u64 = 100, Integer(1, 1 << 30);
        /// How many times larger each new layer of a Bloom filter is; 0 adds none.
        bf_expansion_factor: u32 = 2, Integer(0, 32_768);
        /// Slots in a cuckoo filter that is made without a capacity.
        cf_initial_size: u64 = 1024, Integer(2, 1 << 30);
        /// Slots in each bucket of a cuckoo filter.
        cf_bucket_size: u8 = 2, Integer(1, 255);
        /// Items that a cuckoo filter moves to make room, before it grows.
        cf_max_iterations: u16 = 20, Integer(1, 65_535);
        /// How many times larger each new layer of a cuckoo filter is; 0 adds none.
        cf_expansion_factor: u16 = 1, Integer(0, 32_768);
        /// Layers at which a cuckoo filter takes no more items.
        cf_max_expansions: usize = 32, Integer(1, 65_536);
    }
    with {
        /// The file that the settings came from, as an absolute path.
        pub file: Option<PathBuf>,
        /// The working folder before it became `dir`.
        pub(super) started_in: PathBuf,
        /// The `rename-command` lines, in order.
        pub rename_command: Vec<Rename>,
        /// The `user` lines, in order.
        pub users: Vec<UserLine>,
        pub(super) inert: Inert,
    }
}
