//! What only the Spin shim calls.

mod grant;
mod key_value;
mod sqlite;
mod unbuilt;
mod variables;
mod wrap;
