//! The HTTP server. A request goes from `listener` to `connection` to `exchange`, which takes a guest from `instances`.

mod activity;
mod chaining;
mod connection;
mod download;
mod exchange;
mod instances;
mod listener;
mod routing;
mod socket;
mod state;
mod stream;
mod ticker;
mod upload;

use crate::ffi::{Slice, Status, status};
use crate::linked::LinkedComponent;
use instances::Instances;
use routing::Router;
use state::{Phase, Server, ServerSpec};
use std::os::fd::{FromRawFd, RawFd};
use std::sync::atomic::AtomicU64;
use ticker::Ticker;
use tokio::runtime::Builder;
use tokio::sync::watch;

/// Takes over `socket`, which listens and does not block, and serves the handlers on it. Once `termination` is readable,
/// it finishes the requests in flight and returns.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_serve(
    handlers: Slice<&'static LinkedComponent>,
    spec: &ServerSpec,
    socket: RawFd,
    termination: RawFd,
) -> Status {
    // SAFETY: it was handed over.
    let socket = unsafe { std::net::TcpListener::from_raw_fd(socket) };
    let spec = &*Box::leak(Box::new(*spec));
    status(|| {
        let settings = &spec.settings;
        let mut builder =
            if settings.threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
        builder.worker_threads(settings.threads as usize).max_blocking_threads(settings.blocking_threads as usize);
        // Looking for new events in the middle of a batch of quick requests would break the batch up.
        builder.event_interval(255).global_queue_interval(61);
        // Dropping the runtime would wait for lookups in progress.
        let runtime = Box::leak(Box::new(builder.enable_all().build()?));
        let ticker = Ticker::start(settings.time_slice.get(), &spec.admission, &spec.change_over)?;
        let server = &*Box::leak(Box::new(Server {
            spec,
            router: Router::new(spec.router),
            instances: Instances::new(handlers.items().to_vec(), spec.code, &spec.admission, ticker),
            phase: watch::Sender::new(Phase::Serving),
            next_request: AtomicU64::new(0),
        }));
        chaining::accept_calls(server);
        runtime.spawn(server.instances.sweep());
        crate::output::buffer(runtime, spec.output, spec.errors);
        let serving = listener::run(server, socket, termination);
        runtime.block_on(runtime.spawn(crate::telemetry::export_during(spec.client, serving)))?
    })
}
