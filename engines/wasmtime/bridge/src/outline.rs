//! What must be known of a component to choose its engine's settings, before and after compiling.

use crate::ffi::Slice;
use wasmparser::{Parser, Payload, Validator, WasmFeatures};
use wasmtime::component::Component;

#[repr(C)]
#[derive(Default)]
pub struct Outline {
    handler: bool,
    concurrent: bool,
}

fn is_wasi_0_3(name: &str) -> bool {
    name.starts_with("wasi:") && name.contains("@0.3.")
}

pub fn is_handler(export: &str) -> bool {
    export.starts_with("wasi:http/incoming-handler@") || export.starts_with("wasi:http/handler@")
}

/// Stops at the first fault, which the compiler goes on to report.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_outline(component: Slice<u8>) -> Outline {
    let concurrency = WasmFeatures::CM_ASYNC | WasmFeatures::CM_THREADING | WasmFeatures::CM_ERROR_CONTEXT;
    let mut sequential = Validator::new_with_features(WasmFeatures::all() - concurrency);
    let mut outline = Outline::default();
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(component.items()).map_while(Result::ok) {
        outline.concurrent = outline.concurrent || sequential.payload(&payload).is_err();
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(imports) if depth == 1 => {
                outline.concurrent |= imports.into_iter().flatten().any(|import| is_wasi_0_3(import.name.name));
            }
            Payload::ComponentExportSection(exports) if depth == 1 => {
                for export in exports.into_iter().flatten() {
                    outline.concurrent |= is_wasi_0_3(export.name.name);
                    outline.handler |= is_handler(export.name.name);
                }
            }
            _ => {}
        }
    }
    outline
}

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
