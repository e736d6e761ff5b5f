//! Runs a component's function to its end.

use crate::ffi::{Status, status};
use crate::host::Host;
use crate::linked::{Entry, LinkedComponent};
use wasmtime::component::Val;
use wasmtime::{Store, bail};
use wasmtime_wasi::I32Exit;

/// An error is a trap.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_run(linked: &'static LinkedComponent, exit_code: &mut i32) -> Status {
    status(|| {
        let Some(code) = linked.latest_code() else { bail!("only a server unloads its code") };
        let Entry::Function(component, index) = &code.entry else { bail!("a handler must be served") };
        // The guest keeps this thread. The worker moves its sockets and timers meanwhile. Neither is torn down, since
        // that would wait for lookups in progress, and the process ends next.
        let runtime =
            Box::leak(Box::new(tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?));
        let host = Host::new(linked.guest, linked.guest.command_wasi());
        let store = Box::leak(Box::new(Store::new(component.engine(), host)));
        // The code of a handler checks for epochs, but here none ever ends.
        store.set_epoch_deadline(1);
        let ending = runtime.block_on(async {
            let instance = component.instantiate_async(&mut *store).await?;
            let Some(function) = instance.get_func(&mut *store, index) else { bail!("the function is missing") };
            let mut results = vec![Val::Bool(false); function.ty(&*store).results().len()];
            if component.engine().get_concurrency_support() {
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
