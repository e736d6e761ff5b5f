//! The tables of Databases and of SessionPool.

use crate::ffi::{Milliseconds, Object, Sink, Text};
use crate::stores::RedisServer;

#[repr(C)]
pub struct DatabaseLimits {
    /// For a place in the pool.
    pub wait: Milliseconds,
    /// With the lookup, TLS and the login.
    pub connect: Milliseconds,
    /// For what the host sends of its own accord: a check, a reset or a cancellation.
    pub upkeep: Milliseconds,
    /// The bytes that an instance may hold without asking, and the step in which it asks for more.
    pub allowance: usize,
    /// Of a command, a reply or a result.
    pub largest: usize,
}

/// What a command may leave behind in its session. A later one is worse.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Residue {
    Nothing,
    Resettable,
    Lasting,
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
#[expect(dead_code, reason = "C++ makes these")]
pub enum SessionStep {
    Open,
    Reuse,
    /// Reuse it if its server still answers.
    Check,
    Close,
}

#[repr(C)]
pub struct SessionOrder {
    pub step: SessionStep,
    pub session: u64,
    /// Who gets the session, unless it is to be closed.
    pub asker: u64,
}

/// session_pool.h describes the functions. Calls are serialised.
#[repr(C)]
pub struct SessionPoolTable {
    pub object: Object,
    pub ask: extern "C" fn(Object, asker: u64, owner: Object, address: Text, authorities: Text, Sink<SessionOrder>),
    pub withdraw: extern "C" fn(Object, asker: u64),
    pub keep: extern "C" fn(Object, session: u64, buffers: usize, Sink<SessionOrder>),
    pub forget: extern "C" fn(Object, session: u64, Sink<SessionOrder>),
    /// Zero if none is idle.
    pub expire: extern "C" fn(Object, Sink<SessionOrder>) -> Milliseconds,
}

/// One component's. The pools are the same for all.
#[repr(C)]
pub struct DatabaseTable {
    pub component: Object,
    pub limits: DatabaseLimits,
    pub redis_pool: SessionPoolTable,
    pub postgres_pool: SessionPoolTable,
    /// Gives nothing if the address is malformed or not allowed.
    pub find_redis: extern "C" fn(component: Object, address: Text, Sink<RedisServer>),
    pub redis_residue: extern "C" fn(command: Text) -> Residue,
    pub allows_postgres: extern "C" fn(component: Object, host: Text, port: u16) -> bool,
}
