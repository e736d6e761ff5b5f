//! What only the Spin shim calls.

mod wrap;
