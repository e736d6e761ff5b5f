//! Accepting connections, and shutting down.

use super::connection;
use super::state::{Phase, Server, Trouble};
use futures::FutureExt;
use std::future::pending;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::time::Duration;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use wasmtime::Result;

const RETRY_INTERVAL: Duration = Duration::from_millis(50);
const CALM: Duration = Duration::from_millis(250);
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
    let mut pressure = Pressure { server, until: None };
    loop {
        let permit = match connections.try_acquire() {
            Ok(permit) => permit,
            Err(_) => pressure.during(connections.acquire()).await.expect("it is never closed"),
        };
        let accepted = tokio::select! {
            biased;
            () = pressure.ease() => continue,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, peer)) => start(server, stream, peer, permit),
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            // Out of descriptors or memory, until a connection ends.
            Err(_) => pressure.during(sleep(RETRY_INTERVAL)).await,
        }
    }
}

/// While it lasts, connections that are kept alive give way to new ones. Its start and its end wake every connection,
/// so it outlasts each wait for room.
struct Pressure {
    server: &'static Server,
    until: Option<Instant>,
}

impl Pressure {
    async fn during<T>(&mut self, wait: impl Future<Output = T>) -> T {
        if self.until.is_none() {
            self.server.phase.send_replace(Phase::Closing);
        }
        let result = wait.await;
        self.until = Some(Instant::now() + CALM);
        result
    }

    /// Returns only once a pressure has ended.
    async fn ease(&mut self) {
        let Some(until) = self.until else { return pending().await };
        sleep_until(until).await;
        self.until = None;
        self.server.phase.send_replace(Phase::Serving);
    }
}

fn start(server: &'static Server, stream: TcpStream, peer: SocketAddr, permit: SemaphorePermit<'static>) {
    let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
    tokio::spawn(connection::serve(server, stream, peer).map(|()| drop(permit)));
}
