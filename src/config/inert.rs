//! The settings of Redis and Valkey that nothing in Zest reads, each group below the reason why.
//!
//! They are checked and kept, so that an existing file starts the server and CONFIG GET gives back
//! what was set. One marked `UNSUPPORTED` would break a promise if ignored, and takes only its default.

use super::choices::OneOf;
use super::format::{INT, Integer, LONG, Plain, Size, Words};
use super::setting::settings;

settings! {
    pub(super) struct Inert at [inert] {

        /// Zest reads only unencrypted private keys.
        tls_key_file_pass: String = String::new(), Plain, SENSITIVE, UNSUPPORTED;
        tls_client_key_file_pass: String = String::new(), Plain, SENSITIVE, UNSUPPORTED;

        /// Zest leaves the marks and source addresses of its sockets to the kernel.
        socket_mark_id: i64 = 0, Integer(0, u32::MAX.into()), IMMUTABLE, UNSUPPORTED;
        bind_source_addr: String = String::new(), Plain, UNSUPPORTED;

        /// Zest has no RDMA.
        rdma_port: i64 = 0, Integer(0, 65535), UNSUPPORTED;

        /// The Unix socket has the group of the process, or of a folder with the set-group-id bit.
        unixsocketgroup: String = String::new(), Plain, IMMUTABLE, UNSUPPORTED;

        /// A primary always removes its expired keys.
        import_mode: bool = false, Plain, UNSUPPORTED;

        /// Scripts never get getfenv, setfenv or newproxy.
        lua_enable_deprecated_api: bool = false, Plain, IMMUTABLE, HIDDEN, UNSUPPORTED;

        /// A start loads from `dir`: put the file there.
        preload_file: String = String::new(), Plain, IMMUTABLE, UNSUPPORTED;

        /// Zest has no BACKUP.
        backupdirname: String = "backupdir".into(), Plain, IMMUTABLE;
        backup_sealed_ttl: i64 = 0, Integer(0, LONG);

        /// Small hashes always share their field names.
        hash_min_template_entries: i64 = 0, Integer(0, LONG);
        hash_max_template_entries: i64 = 0, Integer(0, LONG);
        hash_rdb_load_min_template_entries: i64 = 0, Integer(0, LONG);
        hash_rdb_load_max_template_entries: i64 = 0, Integer(0, LONG);
        hash_rdb_load_template_disassembly_threshold: i64 = 0, Integer(0, LONG);

        /// Bitmaps are always strings.
        bitmap_default_roaring: bool = false, Plain;

        /// I/O threads always read, and Zest sizes its own batches.
        io_threads_do_reads: bool = false, Plain, IMMUTABLE, HIDDEN;
        lookahead: i64 = 16, Integer(1, INT);
        prefetch_batch_max_size: i64 = 16, Integer(0, 128), HIDDEN;
        max_new_connections_per_cycle: i64 = 10, Integer(1, 1000);
        max_new_tls_connections_per_cycle: i64 = 1, Integer(1, 1000);
        dynamic_hz: bool = true, Plain;

        /// Large values are always freed in the background.
        lazyfree_lazy_eviction: bool = false, Plain;
        lazyfree_lazy_expire: bool = false, Plain;
        lazyfree_lazy_server_del: bool = false, Plain;
        lazyfree_lazy_user_del: bool = false, Plain;
        replica_lazy_flush or "slave-lazy-flush": bool = false, Plain;

        /// Tables and collections always resize and compact themselves in steps.
        activerehashing: bool = true, Plain;
        activedefrag: bool = false, Plain;
        active_defrag_cycle_us: i64 = 500, Integer(0, 100_000);
        active_defrag_cycle_min: i64 = 1, Integer(1, 99);
        active_defrag_cycle_max: i64 = 25, Integer(1, 99);
        active_defrag_threshold_lower: i64 = 10, Integer(0, 1000);
        active_defrag_threshold_upper: i64 = 100, Integer(0, 1000);
        active_defrag_max_scan_fields: i64 = 1000, Integer(1, LONG);
        active_defrag_ignore_bytes: usize = 100 << 20, Size(1, LONG);
        jemalloc_bg_thread: bool = true, Plain;

        /// Lists are not compressed.
        list_compress_depth: i64 = 0, Integer(0, INT);

        /// Every payload is checked in full.
        sanitize_dump_payload: &'static str = "no", OneOf(&["no", "yes", "clients"]);

        /// Zest has one way to write and to load its files.
        aof_use_rdb_preamble: bool = true, Plain;
        aof_rewrite_incremental_fsync: bool = true, Plain;
        rdb_save_incremental_fsync: bool = true, Plain;
        aof_disable_auto_gc: bool = false, Plain, HIDDEN;
        key_load_delay: i64 = 0, Integer(-INT - 1, INT), HIDDEN;
        loading_process_events_interval_bytes: i64 = 512 << 10, Integer(1024, INT), HIDDEN;

        /// A sync leaves no snapshot behind.
        rdb_del_sync_files: bool = false, Plain;

        /// Zest has one way to replicate, and a replica stops at what it cannot apply.
        repl_disable_tcp_nodelay: bool = false, Plain;
        repl_diskless_load: &'static str = "disabled", OneOf(&["disabled", "on-empty-db", "swapdb", "flushdb"]);
        dual_channel_replication_enabled: bool = false, Plain;
        repl_rdb_channel: bool = true, Plain, HIDDEN;
        replica_full_sync_buffer_limit: usize = 0, Size(0, LONG);
        replica_ignore_disk_write_errors: bool = false, Plain;
        propagation_error_behavior: &'static str = "ignore", OneOf(&["ignore", "panic", "panic-on-replicas"]);

        /// Expired keys are always removed when met.
        lazyexpire_nested_arbitrary_keys: bool = true, Plain, HIDDEN;

        /// CPU affinity and the OOM score are left to the service manager.
        server_cpulist or "server_cpulist": String = String::new(), Plain, IMMUTABLE;
        bio_cpulist or "bio_cpulist": String = String::new(), Plain, IMMUTABLE;
        aof_rewrite_cpulist or "aof_rewrite_cpulist": String = String::new(), Plain, IMMUTABLE;
        bgsave_cpulist or "bgsave_cpulist": String = String::new(), Plain, IMMUTABLE;
        oom_score_adj: &'static str = "no", OneOf(&["no", "yes", "relative", "absolute"]);
        oom_score_adj_values: Vec<String> = ["0", "200", "800"].map(String::from).into(), Words, WORDS;

        /// The process keeps its title, and logs no logo, crash dump or values.
        set_proc_title: bool = true, Plain, IMMUTABLE;
        proc_title_template: String = "{title} {listen-addr} {server-mode}".into(), Plain;
        always_show_logo: bool = false, Plain, IMMUTABLE;
        crash_log_enabled: bool = true, Plain;
        crash_memcheck_enabled: bool = true, Plain;
        use_exit_on_panic: bool = false, Plain, HIDDEN;
        watchdog_period: i64 = 0, Integer(0, INT), HIDDEN;
        hide_user_data_from_log: bool = false, Plain;
        ignore_warnings: String = String::new(), Plain;

        /// The log has one format.
        log_format: &'static str = "legacy", OneOf(&["legacy", "logfmt", "json"]);
        log_timestamp_format: &'static str = "legacy", OneOf(&["legacy", "iso8601", "milliseconds"]);

        /// Zest always answers to Redis's name, and reads snapshots of any version.
        extended_redis_compatibility: bool = false, Plain;
        rdb_version_check: &'static str = "strict", OneOf(&["strict", "relaxed"]);

        /// Hash keys are drawn at random at each start.
        hash_seed: String = String::new(), Plain, IMMUTABLE;

        /// Connections are plain TCP.
        mptcp: bool = false, Plain, IMMUTABLE;
        repl_mptcp: bool = false, Plain, IMMUTABLE;
        rdma_bind: Vec<String> = Vec::new(), Words, WORDS;
        rdma_completion_vector: i64 = -1, Integer(-1, 1024);
        rdma_rx_size: i64 = 1 << 20, Integer(0, INT);

        /// Certificates are read again at each CONFIG SET.
        tls_auto_reload_interval: i64 = 0, Integer(0, INT);

        /// COMMANDLOG has only the slow commands.
        commandlog_request_larger_than: i64 = 1 << 20, Integer(-1, LONG);
        commandlog_reply_larger_than: i64 = 1 << 20, Integer(-1, LONG);
        commandlog_large_request_max_len: i64 = 128, Integer(0, LONG);
        commandlog_large_reply_max_len: i64 = 128, Integer(0, LONG);

        /// Zest does not tell clients its zone.
        availability_zone: String = String::new(), Plain;

        /// Text is ordered by its bytes.
        locale_collate: String = String::new(), Plain;

        /// INFO has no histograms of keys.
        key_memory_histograms: bool = false, Plain;

        /// Key exchange is by elliptic curves.
        tls_dh_params_file: String = String::new(), Plain;

        /// Zest loads no modules, has no vector sets, and lays arrays out in its own way.
        enable_module_command: &'static str = "no", OneOf(&["no", "yes", "local"]), IMMUTABLE;
        vset_force_single_threaded_execution: bool = false, Plain;
        array_slice_size: i64 = 4096, Integer(0, INT);
        array_sparse_kmax: i64 = 10, Integer(0, INT);
        array_sparse_kmin: i64 = 5, Integer(0, INT);

        /// Redis itself no longer reads it.
        list_max_ziplist_entries: i64 = 0, Integer(0, LONG), HIDDEN;
        list_max_ziplist_value: i64 = 0, Integer(0, LONG), HIDDEN;
        lua_replicate_commands: bool = true, Plain, HIDDEN;

        /// Zest's cluster follows Redis's, and lacks Valkey's additions.
        cluster_announce_client_ipv4: String = String::new(), Plain;
        cluster_announce_client_ipv6: String = String::new(), Plain;
        cluster_announce_client_port: i64 = 0, Integer(0, 65535);
        cluster_announce_client_tls_port: i64 = 0, Integer(0, 65535);
        cluster_blacklist_ttl: i64 = 60, Integer(0, LONG);
        cluster_config_save_behavior: String = "sync".into(), Plain;
        cluster_databases: i64 = 1, Integer(1, INT), IMMUTABLE, UNSUPPORTED;
        cluster_manual_failover_timeout: i64 = 5000, Integer(1, INT);
        cluster_slot_migration_log_max_len: i64 = 1000, Integer(0, LONG);
        slot_migration_max_failover_repl_bytes: i64 = 0, Integer(-1, LONG);

        /// Zest does not count the requests that a cluster would refuse.
        cluster_compatibility_sample_ratio: i64 = 0, Integer(0, 100);
    }
}
