//! Interfaces that a guest may import and not use. Each function returns the interface's own error, so none of their
//! other types need be spelled out.

use crate::extension::Extension;
use crate::ffi::{Slice, Text};
use std::future::ready;
use wasmtime::component::{ResourceType, Val};

#[repr(C)]
pub struct UnbuiltInterface {
    name: Text,
    is_async: bool,
    /// Empty for none. A guest never gets one.
    resource: Text,
    functions: Slice<Text>,
    /// A case of the functions' error, which holds `message`.
    error: Text,
    message: Text,
}

/// What the resources would be.
enum Never {}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_spin_unbuilt(interface: &UnbuiltInterface) -> &'static Extension {
    let own = |text: &Text| text.text().into_owned();
    let (name, is_async, resource) = (own(&interface.name), interface.is_async, own(&interface.resource));
    let functions: Vec<String> = interface.functions.items().iter().map(own).collect();
    let error = Val::Variant(own(&interface.error), Some(Val::String(own(&interface.message)).into()));
    let failure: &'static Val = Box::leak(Val::Result(Err(Some(error.into()))).into());
    let fail = move |results: &mut [Val]| {
        results.fill(failure.clone());
        Ok(())
    };
    Extension::leak(move |linker| {
        let is_async = is_async && linker.engine().get_concurrency_support();
        let mut instance = linker.instance(&name)?;
        if !resource.is_empty() {
            instance.resource(&resource, ResourceType::host::<Never>(), |_, _| Ok(()))?;
        }
        functions.iter().try_for_each(|function| {
            if is_async {
                instance.func_new_concurrent(function, move |_, _, _, results| Box::pin(ready(fail(results))))
            } else {
                instance.func_new(function, move |_, _, _, results| fail(results))
            }
        })
    })
}
