//! What only the Spin shim calls.

mod databases;
mod grant;
mod key_value;
mod sqlite;
mod unbuilt;
mod variables;
mod wrap;
