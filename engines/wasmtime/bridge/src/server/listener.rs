//! Accepting connections, and shutting down.

use super::connection;
use super::state::{Phase, Server, Trouble};
use futures::FutureExt;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::time::Duration;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};
use wasmtime::Result;

const RETRY_INTERVAL: Duration = Duration::from_millis(50);
const DRAIN_INTERVAL: Duration = Duration::from_millis(5);
/// For requests that are cut off to leave their lines in the log.
const FAREWELL: Duration = Duration::from_millis(50);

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

    let drained = timeout(server.spec.settings.drain_timeout.get(), drain(server, listener, connections)).await;
    if drained.is_err() {
        server.spec.log.trouble(Trouble::DrainTimeout, "", "");
        server.phase.send_replace(Phase::Ended);
        sleep(FAREWELL).await;
    }
    drained.unwrap_or(Ok(()))
}

async fn drain(server: &'static Server, listener: TcpListener, connections: &'static Semaphore) -> Result<()> {
    let most = server.spec.settings.connections;
    // The kernel has told these clients that they are connected. Closing the listener would reset them.
    let listener = listener.into_std()?;
    let backlog: Vec<_> = (0..most).map_while(|_| listener.accept().ok()).collect();
    drop(listener);
    server.phase.send_replace(Phase::Closing);
    for (stream, peer) in backlog {
        stream.set_nonblocking(true)?;
        start(server, TcpStream::from_std(stream)?, peer, connections.acquire().await?);
    }
    drop(connections.acquire_many(most).await);
    // Guests may still be at work after their responses, and the log's reader may be behind.
    while server.spec.admission.is_busy() || !(server.spec.output.flush() && server.spec.errors.flush()) {
        sleep(DRAIN_INTERVAL).await;
    }
    Ok(())
}

async fn accept(server: &'static Server, listener: &TcpListener, connections: &'static Semaphore) {
    while let Some(permit) = make_room(server, connections).await {
        match listener.accept().await {
            Ok((stream, peer)) => start(server, stream, peer, permit),
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            // Out of descriptors or memory, until a connection ends.
            Err(_) => press(server, sleep(RETRY_INTERVAL)).await,
        }
    }
}

async fn make_room(server: &Server, connections: &'static Semaphore) -> Option<SemaphorePermit<'static>> {
    match connections.try_acquire() {
        Ok(permit) => Some(permit),
        Err(_) => press(server, connections.acquire()).await.ok(),
    }
}

/// While `wait` lasts, connections that are kept alive give way to new ones.
async fn press<T>(server: &Server, wait: impl Future<Output = T>) -> T {
    server.phase.send_replace(Phase::Closing);
    let result = wait.await;
    server.phase.send_replace(Phase::Serving);
    result
}

fn start(server: &'static Server, stream: TcpStream, peer: SocketAddr, permit: SemaphorePermit<'static>) {
    tokio::spawn(connection::serve(server, stream, peer.ip().to_canonical()).map(|()| drop(permit)));
}
