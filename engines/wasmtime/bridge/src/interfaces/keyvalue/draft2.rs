//! wasi:keyvalue@0.2.0-draft2, as Spin has it. Cursors are text, counters are signed, and values can be swapped.

use super::common::{self, BucketError, Handle, Outcome, Page, ask, define, get, get_many, increment};
use crate::host::Host;
use crate::stores::{Request, StoreOperation};
use wasmtime::Result;
use wasmtime::component::{ComponentType, Linker, Lower, Resource, ResourceType};

/// A key, and the value that a swap expects it to have still.
struct Cas {
    bucket: u32,
    key: String,
    current: Option<Vec<u8>>,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum CasError {
    #[component(name = "store-error")]
    Store(BucketError),
    #[component(name = "cas-failed")]
    Changed(Resource<Cas>),
}

async fn list(host: &mut Host, bucket: Handle, cursor: Option<String>) -> Outcome<Page<String>> {
    let Ok(cursor) = cursor.map(|text| text.parse()).transpose() else {
        return Ok(Err(BucketError::Other("the cursor is not one that list-keys gave".into())));
    };
    let page = common::list(host, bucket.rep(), cursor).await?;
    Ok(page.map(|Page { keys, cursor }| Page { keys, cursor: cursor.map(|next| next.to_string()) }))
}

async fn new_cas(host: &mut Host, bucket: u32, key: String) -> Outcome<Resource<Cas>> {
    Ok(match get(host, bucket, key.clone()).await? {
        Ok(current) => Ok(host.table.push(Cas { bucket, key, current })?),
        Err(error) => Err(error),
    })
}

async fn swap(host: &mut Host, cas: Resource<Cas>, value: Vec<u8>) -> Result<Result<(), CasError>> {
    let Cas { bucket, key, current } = host.table.delete(cas)?;
    let values = [value].into_iter().chain(current).collect();
    Ok(match ask(host, bucket, &Request::of(StoreOperation::Swap, vec![key.clone()], values)).await? {
        Ok(reply) if reply.number != 0 => Ok(()),
        Ok(_) => Err(new_cas(host, bucket, key).await?.map_or_else(CasError::Store, CasError::Changed)),
        Err(error) => Err(CasError::Store(error)),
    })
}

pub fn add_to(linker: &mut Linker<Host>) -> Result<()> {
    common::add_to(linker, "0.2.0-draft2")?;
    let mut store = linker.instance("wasi:keyvalue/store@0.2.0-draft2")?;
    define!(store, "[method]bucket.list-keys", |host, bucket: Handle, cursor: Option<String>| {
        list(host, bucket, cursor).await?
    });

    let mut batch = linker.instance("wasi:keyvalue/batch@0.2.0-draft2")?;
    define!(batch, "get-many", |host, bucket: Handle, keys: Vec<String>| get_many(host, bucket, keys).await?);

    let mut atomics = linker.instance("wasi:keyvalue/atomics@0.2.0-draft2")?;
    atomics.resource("cas", ResourceType::host::<Cas>(), |mut store, cas| {
        Ok(store.data_mut().table.delete(Resource::<Cas>::new_own(cas)).map(drop)?)
    })?;
    define!(atomics, "[static]cas.new", |host, bucket: Handle, key: String| new_cas(host, bucket.rep(), key).await?);
    atomics.func_wrap("[method]cas.current", |store, (cas,): (Resource<Cas>,)| {
        Ok((Ok::<_, BucketError>(store.data().table.get(&cas)?.current.clone()),))
    })?;
    define!(atomics, "swap", |host, cas: Resource<Cas>, value: Vec<u8>| swap(host, cas, value).await?);
    define!(atomics, "increment", |host, bucket: Handle, key: String, delta: i64| {
        increment(host, bucket, key, delta).await?
    });
    Ok(())
}
