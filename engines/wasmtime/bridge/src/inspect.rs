//! Facts about a guest, before and after compiling.

use crate::ffi::{Sink, Slice, Status, Text, status};
use rayon::prelude::*;
use wasmparser::{FuncValidatorAllocations, Parser, Payload, ValidPayload, Validator, WasmFeatures};
use wasmtime::Engine;
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

/// Checks a module or a component against the engine's proposals, and stops at the first fault.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_validate(engine: &Engine, wasm: Slice<u8>) -> Status {
    status(|| {
        let mut validator = Validator::new_with_features(engine.get_wasm_features());
        let mut parser = Parser::new(0);
        parser.set_features(*validator.features());
        let mut functions = Vec::new();
        for part in parser.parse_all(wasm.items()) {
            if let ValidPayload::Func(function, body) = validator.payload(&part?)? {
                functions.push((function, body));
            }
        }
        functions.into_par_iter().try_for_each_init(FuncValidatorAllocations::default, |spare, (function, body)| {
            let mut validator = function.into_validator(std::mem::take(spare));
            validator.validate(&body).map(|()| *spare = validator.into_allocations())
        })?;
        Ok(())
    })
}

/// How many memories its modules define. It may say anything of an invalid guest.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_count_memories(wasm: Slice<u8>) -> u64 {
    let count = |part| if let Payload::MemorySection(memories) = part { u64::from(memories.count()) } else { 0 };
    Parser::new(0).parse_all(wasm.items()).map_while(Result::ok).map(count).sum()
}

/// What `serialize` would copy. It lives as long as the component.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_component_image_range(component: &Component, start: &mut *const u8, end: &mut *const u8) {
    std::ops::Range { start: *start, end: *end } = component.image_range();
}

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
