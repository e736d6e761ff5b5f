//! Accepting connections, and shutting down.

use super::connection;
use super::state::Server;
use futures::FutureExt;
use std::io::ErrorKind;
use std::os::fd::RawFd;
use std::time::Duration;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::sleep;
use wasmtime::Result;

const RETRY_INTERVAL: Duration = Duration::from_millis(50);
const DRAIN_INTERVAL: Duration = Duration::from_millis(5);

pub async fn run(server: &'static Server, listener: std::net::TcpListener, termination: RawFd) -> Result<()> {
    let most = server.spec.settings.connections;
    let connections = &*Box::leak(Box::new(Semaphore::new(most as usize)));
    let listener = TcpListener::from_std(listener)?;
    // SAFETY: the library keeps this descriptor open for as long as the process runs.
    let termination = unsafe { AsyncFd::register_with_interest(termination, Interest::READABLE) }?;
    tokio::select! {
        biased;
        ready = termination.readable() => drop(ready?),
        () = accept(server, &listener, connections) => {}
    }

    // The kernel has told these clients that they are connected. Closing the listener would reset them.
    let listener = listener.into_std()?;
    let backlog: Vec<_> = listener.incoming().map_while(Result::ok).take(most as usize).collect();
    drop(listener);
    server.closing.send_replace(true);
    for stream in backlog {
        stream.set_nonblocking(true)?;
        start(server, TcpStream::from_std(stream)?, connections.acquire().await?);
    }
    drop(connections.acquire_many(most).await);
    // Guests may still be at work after their responses.
    while server.spec.admission.is_busy() {
        sleep(DRAIN_INTERVAL).await;
    }
    Ok(())
}

async fn accept(server: &'static Server, listener: &TcpListener, connections: &'static Semaphore) {
    while let Some(permit) = make_room(server, connections).await {
        match listener.accept().await {
            Ok((stream, _)) => start(server, stream, permit),
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            // Out of descriptors or memory, until a connection ends.
            Err(_) => sleep(RETRY_INTERVAL).await,
        }
    }
}

/// At the limit, connections that are kept alive give way to new ones.
async fn make_room(server: &Server, connections: &'static Semaphore) -> Option<SemaphorePermit<'static>> {
    if let Ok(permit) = connections.try_acquire() {
        return Some(permit);
    }
    server.closing.send_replace(true);
    let permit = connections.acquire().await;
    server.closing.send_replace(false);
    permit.ok()
}

fn start(server: &'static Server, stream: TcpStream, permit: SemaphorePermit<'static>) {
    tokio::spawn(connection::serve(server, stream).map(|()| drop(permit)));
}
