//! wasi:config. Its versions differ only in their names.

use crate::host::Host;
use crate::stores::{Reply, Request, StoreOperation};
use wasmtime::Result;
use wasmtime::component::{ComponentType, Linker, Lower};

const NAMES: [&str; 4] = [
    "wasi:config/runtime@0.2.0-draft",
    "wasi:config/store@0.2.0-draft",
    "wasi:config/store@0.2.0-draft-2024-09-27",
    "wasi:config/store@0.2.0-rc.1",
];

#[derive(ComponentType, Lower)]
#[component(variant)]
enum ConfigError {
    #[component(name = "upstream")]
    #[allow(dead_code, reason = "no other service is asked")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

async fn ask(host: &mut Host, operation: StoreOperation, keys: Vec<String>) -> Result<Result<Reply, ConfigError>> {
    let reply = host.ask(&host.guest.stores.config, &Request::of(operation, keys, vec![])).await?;
    Ok(reply.map_err(|error| ConfigError::Io(error.to_string())))
}

pub fn add_to(linker: &mut Linker<Host>) -> Result<()> {
    for name in NAMES {
        let mut config = linker.instance(name)?;
        config.func_wrap_async("get", |mut store, (key,): (String,)| {
            Box::new(async move {
                let reply = ask(store.data_mut(), StoreOperation::Get, vec![key.clone()]).await?;
                let value = reply.map(|reply| reply.into_value().map(String::from_utf8).transpose());
                Ok((value.and_then(|text| text.map_err(|_| ConfigError::Io(format!("{key} is not UTF-8 text")))),))
            })
        })?;
        config.func_wrap_async("get-all", |mut store, (): ()| {
            Box::new(async move { Ok((ask(store.data_mut(), StoreOperation::All, vec![]).await?.map(text_pairs),)) })
        })?;
    }
    Ok(())
}

/// A binary file, such as a key store, cannot be a string, and should not keep the guest from the rest.
fn text_pairs(reply: Reply) -> Vec<(String, String)> {
    let mut texts = reply.items.into_iter().map(|item| String::from_utf8(item?).ok());
    std::iter::from_fn(|| Some(texts.next()?.zip(texts.next()?))).flatten().collect()
}
