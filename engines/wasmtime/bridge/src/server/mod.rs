//! The HTTP server: accepting connections, and shutting down.
//!
//! A request goes from `connection` to `exchange`, which waits in `instances` for its turn and for `budget`'s memory.

mod activity;
mod budget;
mod connection;
mod exchange;
mod instances;
mod ticker;

pub use budget::Charge;

use crate::ffi::{Status, status};
use crate::program::Program;
use futures::FutureExt;
use instances::Instances;
use std::io::ErrorKind;
use std::os::fd::{FromRawFd, RawFd};
use std::sync::atomic::AtomicU64;
use std::time::Duration;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use wasmtime::Result;

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Milliseconds(u64);

impl Milliseconds {
    fn get(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Settings {
    threads: u32,
    blocking_threads: u32,
    connections: u32,
    instances: u32,
    requests_per_instance: u32,
    queue_length: u32,
    connection_buffer: usize,
    memory_budget: u64,
    request_overhead: u64,
    instance_initial_memory: u64,
    queue_timeout: Milliseconds,
    header_timeout: Milliseconds,
    idle_timeout: Milliseconds,
    linger: Milliseconds,
    time_slice: Milliseconds,
}

struct Server {
    settings: Settings,
    instances: Instances,
    connections: Semaphore,
    /// Asks connections to end as soon as they can without losing a request.
    closing: watch::Sender<bool>,
    next_request: AtomicU64,
}

impl Server {
    async fn run(&'static self, listener: std::net::TcpListener, termination: RawFd) -> Result<()> {
        let listener = TcpListener::from_std(listener)?;
        // SAFETY: the library keeps this descriptor open for as long as the process runs.
        let termination = unsafe { AsyncFd::register_with_interest(termination, Interest::READABLE) }?;
        tokio::select! {
            biased;
            ready = termination.readable() => drop(ready?),
            () = self.accept(&listener) => {}
            () = self.instances.reap() => {}
        }

        // The kernel has told these clients that they are connected. Closing the listener would reset them.
        let listener = listener.into_std()?;
        let backlog: Vec<_> =
            listener.incoming().map_while(Result::ok).take(self.settings.connections as usize).collect();
        drop(listener);
        self.closing.send_replace(true);
        for stream in backlog {
            stream.set_nonblocking(true)?;
            self.start(TcpStream::from_std(stream)?, self.connections.acquire().await?);
        }
        let drained = async {
            drop(self.connections.acquire_many(self.settings.connections).await);
            self.instances.finished().await;
        };
        tokio::select! {
            () = drained => {}
            () = self.instances.reap() => {}
        }
        Ok(())
    }

    async fn accept(&'static self, listener: &TcpListener) {
        while let Some(permit) = self.make_room().await {
            match listener.accept().await {
                Ok((stream, _)) => self.start(stream, permit),
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                // Out of descriptors or memory, until a connection ends.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }

    /// At the limit, connections that are kept alive give way to new ones.
    async fn make_room(&self) -> Option<SemaphorePermit<'_>> {
        if let Ok(permit) = self.connections.try_acquire() {
            return Some(permit);
        }
        self.closing.send_replace(true);
        let permit = self.connections.acquire().await;
        self.closing.send_replace(false);
        permit.ok()
    }

    fn start(&'static self, stream: TcpStream, permit: SemaphorePermit<'static>) {
        tokio::spawn(connection::serve(self, stream).map(|()| drop(permit)));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_serve(
    program: &'static Program,
    settings: &Settings,
    listener: RawFd,
    termination: RawFd,
) -> Status {
    // SAFETY: bridge.h has the caller hand over the listener.
    let listener = unsafe { std::net::TcpListener::from_raw_fd(listener) };
    status(|| {
        let mut builder =
            if settings.threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
        builder.worker_threads(settings.threads as usize).max_blocking_threads(settings.blocking_threads as usize);
        // Looking for new events in the middle of a batch of quick requests would break the batch up.
        builder.event_interval(255).global_queue_interval(61);
        // Dropping the runtime would wait for lookups in progress.
        let runtime = Box::leak(Box::new(builder.enable_all().build()?));
        let server = Box::leak(Box::new(Server {
            settings: *settings,
            instances: Instances::new(program, settings)?,
            connections: Semaphore::new(settings.connections as usize),
            closing: watch::Sender::new(false),
            next_request: AtomicU64::new(0),
        }));
        runtime.block_on(runtime.spawn(server.run(listener, termination)))?
    })
}
