//! The types of Spin's SQLite interface, which are the same in every version.

use super::table::{SqlKind, SqlValue};
use wasmtime::component::{ComponentType, Lift, Lower};

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
pub enum Value {
    #[component(name = "integer")]
    Integer(i64),
    #[component(name = "real")]
    Real(f64),
    #[component(name = "text")]
    Text(String),
    #[component(name = "blob")]
    Blob(Vec<u8>),
    #[component(name = "null")]
    Null,
}

impl Value {
    pub fn lend(&self) -> SqlValue {
        let of = |kind| SqlValue { kind, integer: 0, real: 0.0, bytes: "".into() };
        match self {
            Self::Integer(integer) => SqlValue { integer: *integer, ..of(SqlKind::Integer) },
            Self::Real(real) => SqlValue { real: *real, ..of(SqlKind::Real) },
            Self::Text(text) => SqlValue { bytes: text.as_str().into(), ..of(SqlKind::Text) },
            Self::Blob(bytes) => SqlValue { bytes: bytes.as_slice().into(), ..of(SqlKind::Blob) },
            Self::Null => of(SqlKind::Null),
        }
    }

    pub fn copy_of(value: &SqlValue) -> Self {
        match value.kind {
            SqlKind::Integer => Self::Integer(value.integer),
            SqlKind::Real => Self::Real(value.real),
            SqlKind::Text => Self::Text(value.bytes.text().into_owned()),
            SqlKind::Blob => Self::Blob(value.bytes.bytes().to_vec()),
            SqlKind::Null => Self::Null,
        }
    }
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub struct Row {
    pub values: Vec<Value>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct QueryResult {
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

/// Spin too gives `io` for whatever SQLite refuses.
#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
pub enum SqliteError {
    #[component(name = "no-such-database")]
    NoSuchDatabase,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "invalid-connection")]
    InvalidConnection,
    #[component(name = "database-full")]
    DatabaseFull,
    #[component(name = "io")]
    Io(String),
}
