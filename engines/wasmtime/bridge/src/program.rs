//! A component linked with WASI, and running it to its end as a command or as one function.

use crate::ffi::{Slice, Status, Text, status};
use crate::guest::{Guest, GuestSpec};
use crate::host::Host;
use crate::network::Network;
use crate::outgoing::Client;
use crate::{lookup, outline};
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker, Val};
use wasmtime::{Result, Store, bail, ensure};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::sockets::WasiSocketsCtx;
use wasmtime_wasi_http::handler::ProxyPre;
use wasmtime_wasi_http::{p2, p3};

#[repr(C)]
pub struct ProgramSpec<'a> {
    guest: &'a GuestSpec,
    network: Network,
    certificates: Slice<Text>,
    func: Text,
}

pub enum Entry {
    Function(InstancePre<Host>, ComponentExportIndex, ComponentFunc),
    Handler(ProxyPre<Host>),
}

pub struct Program {
    pub entry: Entry,
    pub guest: Guest,
    pub sockets: WasiSocketsCtx,
    pub client: Client,
}

fn link(component: &Component, network: Network) -> Result<InstancePre<Host>> {
    let concurrent = component.engine().get_concurrency_support();
    let mut linker = Linker::new(component.engine());
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    p2::add_only_http_to_linker_async(&mut linker)?;
    if concurrent {
        wasmtime_wasi::p3::add_to_linker(&mut linker)?;
        p3::add_to_linker(&mut linker)?;
    }
    if network.restricted {
        lookup::restrict(&mut linker, concurrent)?;
    }
    linker.instantiate_pre(component)
}

/// `func` is a function's name, or `interface#name`, or empty to go by what the component exports.
fn find_entry(linked: InstancePre<Host>, func: &str) -> Result<Entry> {
    let component = linked.component();
    let exports: Vec<String> = component.component_type().exports(linked.engine()).map(|e| e.0.into()).collect();
    let function_in = |interface: Option<&str>, name: &str| {
        let parent = interface.map_or(Some(None), |interface| component.get_export_index(None, interface).map(Some))?;
        match component.get_export(parent.as_ref(), name)? {
            (ComponentItem::ComponentFunc(signature), index) => Some((index, signature)),
            _ => None,
        }
    };

    let found = if func.is_empty() {
        let mut handlers = exports.iter().filter(|export| outline::is_handler(export)).peekable();
        if handlers.peek().is_some() {
            return Ok(Entry::Handler(if handlers.any(|export| export.starts_with("wasi:http/handler@")) {
                ProxyPre::P3(p3::bindings::ServicePre::new(linked)?)
            } else {
                ProxyPre::P2(p2::bindings::ProxyPre::new(linked)?)
            }));
        }
        let Some(run) = exports.iter().filter(|export| export.starts_with("wasi:cli/run@")).max() else {
            bail!(
                "it exports neither wasi:cli/run nor a wasi:http handler; name a function to call, as in app.wasm#func"
            );
        };
        function_in(Some(run), "run")
    } else if let Some((interface, name)) = func.split_once('#') {
        function_in(Some(interface), name)
    } else if let Some(found) = function_in(None, func) {
        Some(found)
    } else {
        let owners: Vec<_> = exports.iter().filter(|export| function_in(Some(export), func).is_some()).collect();
        ensure!(
            owners.len() < 2,
            "the function {func:?} is ambiguous; name its interface, as in #{}#{func}",
            owners[0]
        );
        owners.first().and_then(|owner| function_in(Some(owner), func))
    };
    let Some((index, signature)) = found else { bail!("it exports no function {func:?}") };
    ensure!(signature.params().len() == 0, "the exported function {func:?} takes parameters, so it cannot be run");
    Ok(Entry::Function(linked, index, signature))
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_link(component: &Component, spec: &ProgramSpec, program: &mut Option<&Program>) -> Status {
    status(|| {
        *program = Some(Box::leak(Box::new(Program {
            entry: find_entry(link(component, spec.network)?, &spec.func.text())?,
            guest: Guest::new(spec.guest)?,
            sockets: spec.network.sockets(),
            client: Client::new(spec.network, spec.certificates.strings()),
        })));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_run(program: &'static Program, exit_code: &mut i32) -> Status {
    status(|| {
        let Entry::Function(linked, index, signature) = &program.entry else { bail!("a handler must be served") };
        // The guest keeps this thread. The worker moves its sockets and timers meanwhile. Neither is torn down, since
        // that would wait for lookups in progress, and the process ends next.
        let runtime =
            Box::leak(Box::new(tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?));
        let store = Box::leak(Box::new(Store::new(linked.engine(), Host::new(program, program.guest.command_wasi()))));
        // The code of a handler checks for epochs, but here none ever ends.
        store.set_epoch_deadline(1);
        let ending = runtime.block_on(async {
            let instance = linked.instantiate_async(&mut *store).await?;
            let Some(function) = instance.get_func(&mut *store, index) else { bail!("the function is missing") };
            let mut results = vec![Val::Bool(false); signature.results().len()];
            if linked.engine().get_concurrency_support() {
                store.run_concurrent(async |store| function.call_concurrent(store, &[], &mut results).await).await??;
            } else {
                function.call_async(&mut *store, &[], &mut results).await?;
            }
            Ok(i32::from(matches!(results.first(), Some(Val::Result(Err(_))))))
        });
        *exit_code = ending.or_else(|error: wasmtime::Error| error.downcast().map(|I32Exit(code)| code))?;
        Ok(())
    })
}
