//! A component linked with the host's interfaces, and the export to call.

use crate::extension::Extension;
use crate::ffi::{Slice, Status, Text, status};
use crate::guest::{Guest, GuestSpec};
use crate::host::Host;
use crate::interfaces::Interface;
use crate::pool::SharedEngine;
use std::sync::{Arc, RwLock, RwLockReadGuard};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker};
use wasmtime::{Engine, Result, format_err};
use wasmtime_wasi_http::handler::ProxyPre;
use wasmtime_wasi_http::{p2, p3};

#[repr(u8)]
#[derive(Clone, Copy)]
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

/// How each compile of a component is linked.
struct Recipe {
    interfaces: Vec<Interface>,
    extensions: Vec<&'static Extension>,
    kind: EntryKind,
    interface: String,
    function: String,
}

impl Recipe {
    fn link(&self, component: &Component) -> Result<Arc<Code>> {
        let mut linker = Linker::new(component.engine());
        linker.allow_shadowing(true);
        self.interfaces.iter().try_for_each(|interface| interface.add_to(&mut linker))?;
        self.extensions.iter().try_for_each(|extension| extension.add_to(&mut linker))?;
        let entry = self.find_entry(linker.instantiate_pre(component)?)?;
        Ok(Arc::new(Code { entry, engine: SharedEngine::of(component.engine()) }))
    }

    fn find_entry(&self, linked: InstancePre<Host>) -> Result<Entry> {
        Ok(match self.kind {
            EntryKind::Handler02 => Entry::Handler(ProxyPre::P2(p2::bindings::ProxyPre::new(linked)?)),
            EntryKind::Handler03 => Entry::Handler(ProxyPre::P3(p3::bindings::ServicePre::new(linked)?)),
            EntryKind::Function => {
                let interface = linked.component().get_export_index(None, &*self.interface);
                let function = linked.component().get_export_index(interface.as_ref(), &*self.function);
                Entry::Function(linked, function.ok_or_else(|| format_err!("the function is missing"))?)
            }
        })
    }
}

/// One compile of the component. Its instances keep it alive.
pub struct Code {
    pub entry: Entry,
    engine: Arc<SharedEngine>,
}

impl Code {
    pub fn engine(&self) -> &Engine {
        &self.engine.engine
    }
}

/// It lives until the process ends.
pub struct LinkedComponent {
    /// New instances get the last. Those before it have been replaced. There are none while it is unloaded.
    codes: RwLock<Vec<Arc<Code>>>,
    recipe: Recipe,
    pub guest: &'static Guest,
}

impl LinkedComponent {
    /// The oldest is first.
    fn codes(&self) -> RwLockReadGuard<'_, Vec<Arc<Code>>> {
        self.codes.read().expect("a panic aborts")
    }

    pub fn latest_code(&self) -> Option<Arc<Code>> {
        self.codes().last().cloned()
    }
}

/// Runs no guest code.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_link(
    component: &Component,
    interfaces: Slice<Interface>,
    extensions: Slice<&'static Extension>,
    entry: &EntrySpec,
    guest: &GuestSpec,
    linked: &mut Option<&'static LinkedComponent>,
) -> Status {
    status(|| {
        let recipe = Recipe {
            interfaces: interfaces.items().to_vec(),
            extensions: extensions.items().to_vec(),
            kind: entry.kind,
            interface: entry.interface.text().into(),
            function: entry.name.text().into(),
        };
        let codes = RwLock::new(vec![recipe.link(component)?]);
        *linked = Some(Box::leak(Box::new(LinkedComponent { codes, recipe, guest: Guest::leak(guest) })));
        Ok(())
    })
}

/// From now on, new instances are of `component`. Any thread may call it.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_replace_code(linked: &LinkedComponent, component: &Component) -> Status {
    status(|| {
        let code = linked.recipe.link(component)?;
        linked.codes.write().expect("a panic aborts").push(code);
        Ok(())
    })
}

/// Frees the code that was replaced unless it still has instances, and with an engine's last code its pool. Tells whether
/// it is gone.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_release_replaced_code(linked: &LinkedComponent) -> bool {
    let is_unused = matches!(&linked.codes()[..], [replaced, _, ..] if Arc::strong_count(replaced) == 1);
    if is_unused {
        // Unmapping takes a while, so it follows the statement that holds the lock.
        let replaced = linked.codes.write().expect("a panic aborts").remove(0);
        drop(replaced);
    }
    linked.codes().len() <= 1
}

/// It must have no instances. `wherry_replace_code` gives it code again.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_unload_code(linked: &LinkedComponent) {
    linked.codes.write().expect("a panic aborts").clear();
}
