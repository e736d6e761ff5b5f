//! Spin's variables. Its versions differ only in whether `get` is an `async func`.

use crate::extension::Extension;
use crate::ffi::{Object, Sink, Text};
use std::future::ready;
use wasmtime::component::{ComponentType, Lower};

#[repr(u8)]
#[expect(dead_code, reason = "C++ makes these")]
pub enum VariableLookup {
    Found,
    InvalidName,
    Undefined,
}

/// One component's variables.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VariableTable {
    object: Object,
    /// Gives the value, or why there is none.
    get: extern "C" fn(Object, name: Text, Sink<Text>) -> VariableLookup,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
#[allow(dead_code, reason = "every value is known at the start, so no provider can fail")]
enum VariableError {
    #[component(name = "invalid-name")]
    InvalidName(String),
    #[component(name = "undefined")]
    Undefined(String),
    #[component(name = "provider")]
    Provider(String),
    #[component(name = "other")]
    Other(String),
}

impl VariableTable {
    fn get(&self, name: &str) -> Result<String, VariableError> {
        let mut text = String::new();
        let mut receive = |given: Text| text = given.text().into_owned();
        match Sink::lend(&mut receive, |sink| (self.get)(self.object, name.into(), sink)) {
            VariableLookup::Found => Ok(text),
            VariableLookup::InvalidName => Err(VariableError::InvalidName(text)),
            VariableLookup::Undefined => Err(VariableError::Undefined(text)),
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_spin_variables(interface: Text, is_async: bool, table: VariableTable) -> &'static Extension {
    let interface = interface.text().into_owned();
    Extension::leak(move |linker| {
        let is_async = is_async && linker.engine().get_concurrency_support();
        let mut variables = linker.instance(&interface)?;
        if is_async {
            variables.func_wrap_concurrent("get", move |_, (name,): (String,)| Box::pin(ready(Ok((table.get(&name),)))))
        } else {
            variables.func_wrap("get", move |_, (name,): (String,)| Ok((table.get(&name),)))
        }
    })
}
