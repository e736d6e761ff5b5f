//! Facts about a component, before and after compiling.

use crate::ffi::{Sink, Slice, Text};
use wasmparser::{Parser, Validator, WasmFeatures};
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

/// Whether it needs the component model's async features. It may say either of an invalid component.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_uses_concurrency(component: Slice<u8>) -> bool {
    let concurrency = WasmFeatures::CM_ASYNC | WasmFeatures::CM_THREADING | WasmFeatures::CM_ERROR_CONTEXT;
    let mut sequential = Validator::new_with_features(WasmFeatures::all() - concurrency);
    Parser::new(0).parse_all(component.items()).map_while(Result::ok).any(|part| sequential.payload(&part).is_err())
}

/// What one instance of a component starts with.
#[repr(C)]
#[derive(Default)]
pub struct Resources {
    memories: u32,
    tables: u32,
    largest_memory_pages: u64,
    largest_table_elements: u64,
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_resources(component: &Component) -> Resources {
    component.resources_required().map_or_else(Resources::default, |required| Resources {
        memories: required.num_memories,
        tables: required.num_tables,
        largest_memory_pages: required.max_initial_memory_size.unwrap_or(0),
        largest_table_elements: required.max_initial_table_size.unwrap_or(0),
    })
}

#[repr(C)]
pub struct Function {
    /// Empty at the top level.
    interface: Text,
    name: Text,
    parameters: usize,
}

/// The functions that it exports, by themselves or in an interface.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_list_functions(component: &Component, functions: Sink<Function>) {
    let list = |interface: &str, name: &str, item: &ComponentItem| {
        if let ComponentItem::ComponentFunc(function) = item {
            let parameters = function.params().len();
            functions.put(Function { interface: interface.into(), name: name.into(), parameters });
        }
    };
    for (outer, export) in component.component_type().exports(component.engine()) {
        list("", outer, &export.ty);
        if let ComponentItem::ComponentInstance(interface) = &export.ty {
            interface.exports(component.engine()).for_each(|(name, inner)| list(outer, name, &inner.ty));
        }
    }
}
