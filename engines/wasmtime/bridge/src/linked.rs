//! A component linked with the host's interfaces, and the export to call.

use crate::ffi::{Slice, Status, Text, status};
use crate::guest::{Guest, GuestSpec};
use crate::host::Host;
use crate::interfaces::Interface;
use std::sync::{Arc, OnceLock, RwLock, RwLockReadGuard};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker};
use wasmtime::{Engine, Module, Result, format_err};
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

/// One compile of the component, in an engine of its own. Its instances keep it alive.
pub struct Code {
    pub entry: Entry,
    /// See pool.rs.
    pub empty_memory: OnceLock<Module>,
}

impl Code {
    fn link(component: &Component, interfaces: &[Interface], entry: &EntrySpec) -> Result<Arc<Self>> {
        let mut linker = Linker::new(component.engine());
        linker.allow_shadowing(true);
        interfaces.iter().try_for_each(|interface| interface.add_to(&mut linker))?;
        Ok(Arc::new(Self { entry: entry.find(linker.instantiate_pre(component)?)?, empty_memory: OnceLock::new() }))
    }

    pub fn engine(&self) -> &Engine {
        match &self.entry {
            Entry::Function(function, _) => function.engine(),
            Entry::Handler(ProxyPre::P2(handler)) => handler.engine(),
            Entry::Handler(ProxyPre::P3(handler)) => handler.engine(),
        }
    }
}

/// It lives until the process ends.
pub struct LinkedComponent {
    /// New instances get the last. Those before it have been replaced.
    codes: RwLock<Vec<Arc<Code>>>,
    pub guest: &'static Guest,
}

impl LinkedComponent {
    /// The oldest is first.
    pub fn codes(&self) -> RwLockReadGuard<'_, Vec<Arc<Code>>> {
        self.codes.read().expect("a panic aborts")
    }

    pub fn latest_code(&self) -> Arc<Code> {
        self.codes().last().expect("the latest is never released").clone()
    }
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
        let codes = RwLock::new(vec![Code::link(component, interfaces.items(), entry)?]);
        *linked = Some(Box::leak(Box::new(LinkedComponent { codes, guest: Guest::leak(guest) })));
        Ok(())
    })
}

/// From now on, new instances are of `component`. Any thread may call it.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_replace_code(
    linked: &LinkedComponent,
    component: &Component,
    interfaces: Slice<Interface>,
    entry: &EntrySpec,
) -> Status {
    status(|| {
        let code = Code::link(component, interfaces.items(), entry)?;
        linked.codes.write().expect("a panic aborts").push(code);
        Ok(())
    })
}

/// Frees the code that was replaced, with its engine and pool, unless it still has instances. Tells whether it is gone.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_release_replaced_code(linked: &LinkedComponent) -> bool {
    let is_unused = matches!(&linked.codes()[..], [replaced, _, ..] if Arc::strong_count(replaced) == 1);
    if is_unused {
        // Unmapping takes a while, so it follows the statement that holds the lock.
        let replaced = linked.codes.write().expect("a panic aborts").remove(0);
        drop(replaced);
    }
    linked.codes().len() == 1
}
