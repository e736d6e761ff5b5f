//! A component linked with the host's interfaces, and the export to call.

use crate::ffi::{Slice, Status, Text, status};
use crate::guest::{Guest, GuestSpec};
use crate::host::Host;
use crate::interfaces::Interface;
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker};
use wasmtime::{Result, format_err};
use wasmtime_wasi_http::handler::ProxyPre;
use wasmtime_wasi_http::{p2, p3};

#[repr(u8)]
#[expect(dead_code, reason = "C++ makes these")]
pub enum EntryKind {
    Function,
    Handler02,
    Handler03,
}

/// The names are a function's. The interface is empty at the top level.
#[repr(C)]
pub struct EntrySpec {
    kind: EntryKind,
    interface: Text,
    name: Text,
}

pub enum Entry {
    Function(InstancePre<Host>, ComponentExportIndex),
    Handler(ProxyPre<Host>),
}

impl EntrySpec {
    fn find(&self, linked: InstancePre<Host>) -> Result<Entry> {
        Ok(match self.kind {
            EntryKind::Handler02 => Entry::Handler(ProxyPre::P2(p2::bindings::ProxyPre::new(linked)?)),
            EntryKind::Handler03 => Entry::Handler(ProxyPre::P3(p3::bindings::ServicePre::new(linked)?)),
            EntryKind::Function => {
                let interface = linked.component().get_export_index(None, &*self.interface.text());
                let function = linked.component().get_export_index(interface.as_ref(), &*self.name.text());
                Entry::Function(linked, function.ok_or_else(|| format_err!("the function is missing"))?)
            }
        })
    }
}

/// It lives until the process ends.
pub struct LinkedComponent {
    pub entry: Entry,
    pub guest: &'static Guest,
}

/// Runs no guest code.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_link(
    component: &Component,
    interfaces: Slice<Interface>,
    entry: &EntrySpec,
    guest: &GuestSpec,
    linked: &mut Option<&'static LinkedComponent>,
) -> Status {
    status(|| {
        let mut linker = Linker::new(component.engine());
        linker.allow_shadowing(true);
        interfaces.items().iter().try_for_each(|interface| interface.add_to(&mut linker))?;
        let entry = entry.find(linker.instantiate_pre(component)?)?;
        *linked = Some(Box::leak(Box::new(LinkedComponent { entry, guest: Guest::leak(guest) })));
        Ok(())
    })
}
