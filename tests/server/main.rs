//! Drives the real binary over sockets.

mod acl;
mod admin;
mod bitmap;
mod config;
mod connection;
mod differential;
mod geo;
mod hash;
mod hyperloglog;
mod keys;
mod list;
mod member_expiry;
mod persistence;
mod pubsub;
mod recipes;
mod replication;
mod scripting;
mod set;
mod sort;
mod sorted_set;
mod stream;
mod string;
mod support;
mod tls;
mod tracking;
mod transaction;
