//! What the versions of wasi:keyvalue share, with each other and with other interfaces to the same stores.

use crate::host::Host;
use crate::stores::{Reply, Request, StoreError, StoreLookup, StoreOperation, Stores};
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::component::{ComponentType, Linker, Lower, Resource, ResourceType};

pub struct Bucket;

pub type Handle = Resource<Bucket>;

#[derive(ComponentType, Lower)]
#[component(variant)]
pub enum BucketError {
    #[component(name = "no-such-store")]
    NoSuchStore,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "other")]
    Other(String),
}

/// The outer error stops the guest, and the inner one is given to it.
pub type Outcome<T> = Result<Result<T, BucketError>>;

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Page<Cursor> {
    pub keys: Vec<String>,
    pub cursor: Option<Cursor>,
}

/// Defines a function whose body may wait, and gives an `Outcome`.
macro_rules! define {
    ($instance:expr, $name:literal, |$host:ident, $($parameter:ident: $type:ty),*| $body:expr) => {
        $instance.func_wrap_async($name, |mut store, ($($parameter,)*): ($($type,)*)| {
            Box::new(async move {
                let $host = store.data_mut();
                Ok(($body,))
            })
        })?
    };
}
pub(super) use define;

impl From<StoreError> for BucketError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Denied => Self::AccessDenied,
            StoreError::Other(cause) => Self::Other(cause),
        }
    }
}

/// An instance, or a call of one that runs beside others and so cannot hold it.
pub trait Asker: Send {
    fn ask_bucket(
        &mut self,
        bucket: u32,
        request: &Arc<Request>,
    ) -> impl Future<Output = Result<Result<Reply, StoreError>>> + Send;
}

impl Asker for Host {
    async fn ask_bucket(&mut self, bucket: u32, request: &Arc<Request>) -> Result<Result<Reply, StoreError>> {
        self.ask(self.guest.stores.numbered(bucket), request).await
    }
}

pub fn open(stores: &Stores, name: &str) -> Result<Handle, BucketError> {
    stores.find(name).map(Handle::new_own).map_err(|refusal| match refusal {
        StoreLookup::Denied => BucketError::AccessDenied,
        _ => BucketError::NoSuchStore,
    })
}

pub async fn ask(host: &mut impl Asker, bucket: u32, request: &Arc<Request>) -> Outcome<Reply> {
    Ok(host.ask_bucket(bucket, request).await?.map_err(Into::into))
}

pub async fn get(host: &mut impl Asker, bucket: u32, key: String) -> Outcome<Option<Vec<u8>>> {
    Ok(ask(host, bucket, &Request::of(StoreOperation::Get, vec![key], vec![])).await?.map(Reply::into_value))
}

pub async fn get_many(host: &mut Host, bucket: Handle, keys: Vec<String>) -> Outcome<Vec<(String, Option<Vec<u8>>)>> {
    let request = Request::of(StoreOperation::Get, keys, vec![]);
    Ok(ask(host, bucket.rep(), &request).await?.map(|reply| request.keys.iter().cloned().zip(reply.items).collect()))
}

pub async fn increment(host: &mut Host, bucket: Handle, key: String, delta: i64) -> Outcome<i64> {
    let request = Request { operation: StoreOperation::Increment, keys: vec![key], values: vec![], number: delta };
    Ok(ask(host, bucket.rep(), &request.into()).await?.map(|reply| reply.number))
}

pub async fn list(host: &mut impl Asker, bucket: u32, cursor: Option<u64>) -> Outcome<Page<u64>> {
    let number = cursor.unwrap_or(0).cast_signed();
    let request = Request { operation: StoreOperation::List, keys: vec![], values: vec![], number };
    Ok(ask(host, bucket, &request.into()).await?.map(|reply| {
        // Another client of a Redis may have made keys that are not text, and that no guest could name.
        let mut texts = reply.items.into_iter().filter_map(|item| String::from_utf8(item?).ok());
        Page {
            cursor: texts.next().and_then(|next| next.parse().ok()).filter(|&next| next != 0),
            keys: texts.collect(),
        }
    }))
}

pub async fn set(host: &mut impl Asker, bucket: Handle, pairs: Vec<(String, Vec<u8>)>) -> Outcome<()> {
    let (keys, values) = pairs.into_iter().unzip();
    Ok(ask(host, bucket.rep(), &Request::of(StoreOperation::Set, keys, values)).await?.map(drop))
}

pub async fn delete(host: &mut impl Asker, bucket: Handle, keys: Vec<String>) -> Outcome<()> {
    Ok(ask(host, bucket.rep(), &Request::of(StoreOperation::Delete, keys, vec![])).await?.map(drop))
}

pub async fn exists(host: &mut impl Asker, bucket: Handle, key: String) -> Outcome<bool> {
    let request = Request::of(StoreOperation::Exists, vec![key], vec![]);
    Ok(ask(host, bucket.rep(), &request).await?.map(|reply| reply.number != 0))
}

pub fn add_to(linker: &mut Linker<Host>, version: &str) -> Result<()> {
    let mut store = linker.instance(&format!("wasi:keyvalue/store@{version}"))?;
    store.resource("bucket", ResourceType::host::<Bucket>(), |_, _| Ok(()))?;
    store.func_wrap("open", |store, (name,): (String,)| Ok((open(&store.data().guest.stores, &name),)))?;
    define!(store, "[method]bucket.get", |host, bucket: Handle, key: String| get(host, bucket.rep(), key).await?);
    define!(store, "[method]bucket.exists", |host, bucket: Handle, key: String| exists(host, bucket, key).await?);
    define!(store, "[method]bucket.delete", |host, bucket: Handle, key: String| delete(host, bucket, vec![key])
        .await?);
    define!(store, "[method]bucket.set", |host, bucket: Handle, key: String, value: Vec<u8>| {
        set(host, bucket, vec![(key, value)]).await?
    });

    let mut batch = linker.instance(&format!("wasi:keyvalue/batch@{version}"))?;
    define!(batch, "set-many", |host, bucket: Handle, pairs: Vec<(String, Vec<u8>)>| set(host, bucket, pairs).await?);
    define!(batch, "delete-many", |host, bucket: Handle, keys: Vec<String>| delete(host, bucket, keys).await?);
    Ok(())
}
