//! The interfaces that the host can offer. To add one, give it a name and a line here, and a row in interfaces.cpp.

mod config;
mod exit;
mod filesystem;
pub mod keyvalue;
mod logging;
mod lookup;
mod versions;

use crate::ffi::{Sink, Text};
use crate::host::Host;
use wasmtime::Result;
use wasmtime::component::{Component, Linker};

/// A later one may replace functions of an earlier one.
#[repr(u8)]
#[derive(Clone, Copy)]
#[expect(dead_code, reason = "C++ makes these")]
pub enum Interface {
    Wasi02,
    Http02,
    Files02,
    Lookup02,
    Exit02,
    Wasi03,
    Http03,
    Files03,
    Lookup03,
    Exit03,
    Logging,
    Config,
    KeyValueDraft,
    KeyValueDraft2,
}

impl Interface {
    pub fn add_to(self, linker: &mut Linker<Host>) -> Result<()> {
        match self {
            Self::Wasi02 => wasmtime_wasi::p2::add_to_linker_async(linker),
            Self::Http02 => wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker),
            Self::Files02 => filesystem::p2::add_to(linker),
            Self::Lookup02 => lookup::add_p2_to(linker),
            Self::Exit02 => exit::add_to(linker, versions::P2),
            Self::Wasi03 => wasmtime_wasi::p3::add_to_linker(linker),
            Self::Http03 => wasmtime_wasi_http::p3::add_to_linker(linker),
            Self::Files03 => filesystem::p3::add_to(linker),
            Self::Lookup03 => lookup::add_p3_to(linker),
            Self::Exit03 => exit::add_to(linker, versions::P3),
            Self::Logging => logging::add_to(linker),
            Self::Config => config::add_to(linker),
            Self::KeyValueDraft => keyvalue::draft::add_to(linker),
            Self::KeyValueDraft2 => keyvalue::draft2::add_to(linker),
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_list_imports(component: &Component, names: Sink<Text>) {
    component.component_type().imports(component.engine()).for_each(|(name, _)| names.put(name.into()));
}
