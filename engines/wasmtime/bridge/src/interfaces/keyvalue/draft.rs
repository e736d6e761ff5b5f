//! wasi:keyvalue@0.2.0-draft, as wasmCloud has it. Cursors and counters are unsigned.

use super::common::{self, BucketError, Handle, Outcome, define, get_many, list};
use crate::host::Host;
use wasmtime::Result;
use wasmtime::component::Linker;

async fn increment(host: &mut Host, bucket: Handle, key: String, delta: u64) -> Outcome<u64> {
    let Ok(delta) = delta.try_into() else { return Ok(Err(BucketError::Other("the increment is too large".into()))) };
    let count = common::increment(host, bucket, key, delta).await?;
    Ok(count.and_then(|count| count.try_into().map_err(|_| BucketError::Other(format!("the counter is now {count}")))))
}

pub fn add_to(linker: &mut Linker<Host>) -> Result<()> {
    common::add_to(linker, "0.2.0-draft")?;
    let mut store = linker.instance("wasi:keyvalue/store@0.2.0-draft")?;
    define!(store, "[method]bucket.list-keys", |host, bucket: Handle, cursor: Option<u64>| {
        list(host, bucket.rep(), cursor).await?
    });

    let mut batch = linker.instance("wasi:keyvalue/batch@0.2.0-draft")?;
    define!(batch, "get-many", |host, bucket: Handle, keys: Vec<String>| {
        let found = get_many(host, bucket, keys).await?;
        found.map(|all| all.into_iter().map(|(key, value)| Some((key, value?))).collect::<Vec<_>>())
    });

    let mut atomics = linker.instance("wasi:keyvalue/atomics@0.2.0-draft")?;
    define!(atomics, "increment", |host, bucket: Handle, key: String, delta: u64| {
        increment(host, bucket, key, delta).await?
    });
    Ok(())
}
