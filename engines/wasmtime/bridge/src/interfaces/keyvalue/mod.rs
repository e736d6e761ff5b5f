//! wasi:keyvalue. A bucket's handle holds only the number of its store.

pub mod common;
pub mod draft;
pub mod draft2;
