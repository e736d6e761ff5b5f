//! The interface's errors. Before version 4, that of a query is only text.

use crate::spin::databases::functions::variant;
use std::fmt;
use tokio_postgres::error::DbError;
use wasmtime::component::{ComponentType, Lift, Lower};

#[derive(ComponentType, Lift, Lower, Debug)]
#[component(record)]
pub struct ServerError {
    #[component(name = "as-text")]
    text: String,
    severity: String,
    code: String,
    message: String,
    detail: Option<String>,
    extras: Vec<(String, String)>,
}

variant!(
    #[derive(Debug)]
    QueryError {
        Text(String) = "text",
        Server(ServerError) = "db-error",
    }
);

macro_rules! error {
    ($name:ident, $query:ty) => {
        variant!(
            #[derive(Debug)]
            $name {
                ConnectionFailed(String) = "connection-failed",
                BadParameter(String) = "bad-parameter",
                QueryFailed($query) = "query-failed",
                ValueConversionFailed(String) = "value-conversion-failed",
                Other(String) = "other",
            }
        );
    };
}

error!(PgError, QueryError);
error!(OlderPgError, String);

impl fmt::Display for PgError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for PgError {}

impl From<&DbError> for ServerError {
    fn from(error: &DbError) -> Self {
        let line = error.line().map(|line| line.to_string());
        let extras = [
            ("column", error.column()),
            ("constraint", error.constraint()),
            ("routine", error.routine()),
            ("hint", error.hint()),
            ("table", error.table()),
            ("datatype", error.datatype()),
            ("schema", error.schema()),
            ("file", error.file()),
            ("line", line.as_deref()),
            ("where_", error.where_()),
        ];
        Self {
            text: format!("{error}\nSQLSTATE: {}", error.code().code()),
            severity: error.severity().into(),
            code: error.code().code().into(),
            message: error.message().into(),
            detail: error.detail().map(Into::into),
            extras: extras.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect(),
        }
    }
}

/// The client's errors say little but in their causes, which Wasmtime's do not show.
pub fn describe(error: &wasmtime::Error) -> String {
    let cause = error.downcast_ref::<tokio_postgres::Error>().and_then(std::error::Error::source);
    cause.map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

/// Whatever is not yet one of the interface's errors is a query's.
impl From<wasmtime::Error> for PgError {
    fn from(error: wasmtime::Error) -> Self {
        error.downcast().unwrap_or_else(|error| {
            Self::QueryFailed(match error.downcast_ref().and_then(tokio_postgres::Error::as_db_error) {
                Some(from_server) => QueryError::Server(from_server.into()),
                None => QueryError::Text(describe(&error)),
            })
        })
    }
}

impl From<wasmtime::Error> for OlderPgError {
    fn from(error: wasmtime::Error) -> Self {
        match error.into() {
            PgError::ConnectionFailed(text) => Self::ConnectionFailed(text),
            PgError::BadParameter(text) => Self::BadParameter(text),
            PgError::QueryFailed(QueryError::Text(text)) => Self::QueryFailed(text),
            PgError::QueryFailed(QueryError::Server(error)) => Self::QueryFailed(error.text),
            PgError::ValueConversionFailed(text) => Self::ValueConversionFailed(text),
            PgError::Other(text) => Self::Other(text),
        }
    }
}
