//! The table of a component's databases. sql_session.h says what a session is.

use crate::ffi::{Milliseconds, Object, Sink, Slice, Text};

#[repr(u8)]
#[derive(Clone, Copy)]
pub enum SqlKind {
    Integer,
    Real,
    Text,
    Blob,
    Null,
}

#[repr(C)]
pub struct SqlValue {
    pub kind: SqlKind,
    pub integer: i64,
    pub real: f64,
    pub bytes: Text,
}

/// The request's side of a statement that runs on another thread.
#[repr(C)]
pub struct SqlSupervisor {
    pub object: Object,
    pub is_wanted: extern "C" fn(Object) -> bool,
    /// Whether it has one of the places for long queries now. It does not wait.
    pub may_run_long: extern "C" fn(Object) -> bool,
    /// Whether the statement has this much room in all now. It waits for the request's thread.
    pub reserve: extern "C" fn(Object, bytes: usize) -> bool,
}

#[repr(C)]
pub struct SqlCall<'a> {
    pub text: Text,
    pub parameters: Slice<SqlValue>,
    /// The memory that has been granted for the session and the rows.
    pub room: usize,
    /// How often it has been answered `Locked`.
    pub lockouts: u32,
    /// Null on the guest's own thread, where nothing may wait.
    pub supervisor: Option<&'a SqlSupervisor>,
    pub columns: Sink<Text>,
    /// Row by row.
    pub cells: Sink<SqlValue>,
    pub cause: Sink<Text>,
}

#[repr(u8)]
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "C++ makes these")]
pub enum SqlProgress {
    Done,
    /// It gave a cause, perhaps after some rows.
    Failed,
    /// Nothing was changed. Ask again with a supervisor.
    WouldWait,
    /// Nothing was changed. Ask again after the pause.
    Locked,
    /// Nothing was changed. Ask again with a place for a long query.
    Crowded,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SqlOutcome {
    pub progress: SqlProgress,
    pub pause: Milliseconds,
    pub last_insert_rowid: i64,
    pub changes: u64,
    /// The part of the room that the session still takes.
    pub held: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SqlTable {
    pub object: Object,
    /// For one instance.
    pub most_sessions: usize,
    /// For the whole process.
    pub most_long_queries: usize,
    /// A session, or null if the component may not use the database. It does not wait.
    pub open: extern "C" fn(Object, label: Text) -> Object,
    pub execute: extern "C" fn(session: Object, &SqlCall) -> SqlOutcome,
    pub close: extern "C" fn(session: Object),
}
