//! Spin's key-value interface, on the stores of wasi:keyvalue. In its later version every function is an `async func`,
//! and the keys come as a stream.

use super::grant::Grant;
use crate::extension::Extension;
use crate::ffi::Text;
use crate::host::Host;
use crate::interfaces::keyvalue::common::{self, Asker, Bucket, BucketError, Handle, Outcome};
use crate::stores::{Reply, Request, StoreError};
use std::future::ready;
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::component::{ComponentType, FutureReader, Lift, LinkerInstance, Lower, ResourceType, StreamReader};

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
enum KeyValueError {
    #[component(name = "store-table-full")]
    StoreTableFull,
    #[component(name = "no-such-store")]
    NoSuchStore,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "other")]
    Other(String),
}

impl From<BucketError> for KeyValueError {
    fn from(error: BucketError) -> Self {
        match error {
            BucketError::NoSuchStore => Self::NoSuchStore,
            BucketError::AccessDenied => Self::AccessDenied,
            BucketError::Other(cause) => Self::Other(cause),
        }
    }
}

impl Asker for Grant {
    async fn ask_bucket(&mut self, bucket: u32, request: &Arc<Request>) -> Result<Result<Reply, StoreError>> {
        let guest = self.guest;
        guest.stores.ask(guest.stores.numbered(bucket), request, self.room(), guest.client).await
    }
}

/// In order, and each once, which a Redis does not promise.
async fn all_keys(grant: &mut Grant, bucket: u32, most_bytes: usize) -> Outcome<Vec<String>> {
    let (mut keys, mut bytes, mut cursor) = (Vec::new(), 0, None);
    loop {
        let page = match common::list(grant, bucket, cursor).await? {
            Ok(page) => page,
            Err(error) => return Ok(Err(error)),
        };
        bytes += page.keys.iter().map(|key| size_of::<String>() + key.len()).sum::<usize>();
        if bytes > most_bytes {
            return Ok(Err(BucketError::Other(format!("the keys take more than the limit of {most_bytes} bytes"))));
        }
        let guest = grant.guest;
        if let Err(error) = guest.stores.make_room(&mut grant.room(), bytes).await? {
            return Ok(Err(error.into()));
        }
        keys.extend(page.keys);
        cursor = page.cursor;
        if cursor.is_none() {
            keys.sort_unstable();
            keys.dedup();
            return Ok(Ok(keys));
        }
        // A store in memory never waits, and would keep the thread for all its pages.
        tokio::task::yield_now().await;
    }
}

/// Defines a function of either version, whose body gives a result with a `BucketError`.
macro_rules! define {
    ($instance:expr, $is_async:expr, $name:literal, |$grant:ident, $($parameter:ident: $type:ty),*| $body:expr) => {
        if $is_async {
            $instance.func_wrap_concurrent($name, move |accessor, ($($parameter,)*): ($($type,)*)| {
                Box::pin(async move {
                    let mut grant = accessor.with(|mut access| Grant::take(access.get()));
                    let $grant = &mut grant;
                    let result = $body.map_err(KeyValueError::from);
                    accessor.with(|mut access| grant.give_back(access.get()));
                    Ok((result,))
                })
            })?
        } else {
            $instance.func_wrap_async($name, move |mut store, ($($parameter,)*): ($($type,)*)| {
                Box::new(async move {
                    let mut grant = Grant::take(store.data_mut());
                    let $grant = &mut grant;
                    let result = $body.map_err(KeyValueError::from);
                    grant.give_back(store.data_mut());
                    Ok((result,))
                })
            })?
        }
    };
}

fn add_to(mut instance: LinkerInstance<Host>, is_async: bool, most_bytes: usize) -> Result<()> {
    instance.resource("store", ResourceType::host::<Bucket>(), |_, _| Ok(()))?;
    define!(instance, is_async, "[static]store.open", |grant, label: String| common::open(&grant.guest.stores, &label));
    define!(instance, is_async, "[method]store.get", |grant, bucket: Handle, key: String| {
        common::get(grant, bucket.rep(), key).await?
    });
    define!(instance, is_async, "[method]store.set", |grant, bucket: Handle, key: String, value: Vec<u8>| {
        common::set(grant, bucket, vec![(key, value)]).await?
    });
    define!(instance, is_async, "[method]store.delete", |grant, bucket: Handle, key: String| {
        common::delete(grant, bucket, vec![key]).await?
    });
    define!(instance, is_async, "[method]store.exists", |grant, bucket: Handle, key: String| {
        common::exists(grant, bucket, key).await?
    });
    if !is_async {
        define!(instance, false, "[method]store.get-keys", |grant, bucket: Handle| {
            all_keys(grant, bucket.rep(), most_bytes).await?
        });
        return Ok(());
    }
    instance.func_wrap_concurrent("[method]store.get-keys", move |accessor, (bucket,): (Handle,)| {
        Box::pin(async move {
            let mut grant = accessor.with(|mut access| Grant::take(access.get()));
            let (keys, end) = match all_keys(&mut grant, bucket.rep(), most_bytes).await? {
                Ok(keys) => (keys, Ok(())),
                Err(error) => (Vec::new(), Err(KeyValueError::from(error))),
            };
            accessor.with(|mut access| {
                grant.give_back(access.get());
                let keys = StreamReader::new(&mut access, keys)?;
                Ok(((keys, FutureReader::new(&mut access, ready(wasmtime::error::Ok(end)))?),))
            })
        })
    })
}

/// `most_bytes` bounds a list of keys.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_spin_key_value(interface: Text, is_async: bool, most_bytes: usize) -> &'static Extension {
    let interface = interface.text().into_owned();
    Extension::leak(move |linker| {
        let is_async = is_async && linker.engine().get_concurrency_support();
        add_to(linker.instance(&interface)?, is_async, most_bytes)
    })
}
