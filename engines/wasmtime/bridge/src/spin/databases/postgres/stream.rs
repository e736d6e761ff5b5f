//! A query's rows as a stream. They are read no faster than the guest takes them, unless another of its statements waits
//! for the connection. Then the rest are read into memory, since the guest may want that one's result first.

use super::errors::PgError;
use super::session::{Batch, Cursor};
use super::types::{Column, DataType, Value};
use crate::admission::Overloaded;
use crate::host::Host;
use futures::channel::oneshot;
use futures::{FutureExt, StreamExt};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use wasmtime::component::{
    Accessor, AccessorTask, Destination, FutureReader, StreamProducer, StreamReader, StreamResult, VecBuffer,
};
use wasmtime::{Result, StoreContextMut};

/// How many batches may wait, beside the one that the guest is reading.
const BATCHES_AHEAD: usize = 2;

type Queued = (Batch, Option<OwnedSemaphorePermit>);
type Outcome = Result<(), PgError>;
type Streamed = (Vec<Column<DataType>>, StreamReader<Vec<Value>>, FutureReader<Outcome>);

struct Pump {
    cursor: Cursor,
    queue: mpsc::UnboundedSender<Queued>,
    outcome: oneshot::Sender<Outcome>,
}

/// Waits for one row, and takes those that have arrived with it. Tells whether more may follow.
async fn fill(cursor: &mut Cursor, batch: &mut Batch) -> Result<bool> {
    let mut next = Some(cursor.session.lease.read(cursor.rows.next()).await?);
    while let Some(arrived) = next {
        let Some(row) = arrived else { return Ok(false) };
        batch.add(row?).await?;
        next = cursor.rows.next().now_or_never();
    }
    Ok(true)
}

async fn pump(mut cursor: Cursor, queue: mpsc::UnboundedSender<Queued>) -> Result<()> {
    let session = cursor.session.clone();
    let (room, mut waiting) = (Arc::new(Semaphore::new(BATCHES_AHEAD)), session.waiting.subscribe());
    let mut spilled = 0;
    loop {
        let mut batch = Batch::new(&session.lease.budget);
        let (permit, goes_on) = tokio::select! {
            biased;
            () = queue.closed() => return Ok(()),
            filled = async {
                let permit = tokio::select! {
                    biased;
                    permit = room.clone().acquire_owned() => permit.ok(),
                    _ = waiting.wait_for(|&count| count > 0) => None,
                };
                (permit, fill(&mut cursor, &mut batch).await)
            } => filled,
        };
        if permit.is_none() {
            spilled += batch.claim.size();
            session.lease.budget.check_size(spilled)?;
        }
        if !batch.rows.is_empty() {
            _ = queue.send((batch, permit));
        }
        if !goes_on? {
            return Ok(());
        }
    }
}

impl AccessorTask<Host> for Pump {
    async fn run(self, _: &Accessor<Host>) -> Result<()> {
        match pump(self.cursor, self.queue).await {
            Err(error) if error.is::<Overloaded>() => return Err(error),
            outcome => _ = self.outcome.send(outcome.map_err(PgError::from)),
        }
        Ok(())
    }
}

struct Rows {
    queue: mpsc::UnboundedReceiver<Queued>,
    /// Its rows are with Wasmtime until the guest has read them all.
    current: Option<Batch>,
}

impl StreamProducer<Host> for Rows {
    type Item = Vec<Value>;
    type Buffer = VecBuffer<Self::Item>;

    fn poll_produce<'a>(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        _: StoreContextMut<'a, Host>,
        mut destination: Destination<'a, Self::Item, Self::Buffer>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        self.current = None;
        Poll::Ready(Ok(match self.queue.poll_recv(cx) {
            Poll::Ready(Some((mut batch, _permit))) => {
                destination.set_buffer(std::mem::take(&mut batch.rows).into());
                self.current = Some(batch);
                StreamResult::Completed
            }
            Poll::Ready(None) => StreamResult::Dropped,
            Poll::Pending if finish => StreamResult::Cancelled,
            Poll::Pending => return Poll::Pending,
        }))
    }
}

pub fn give_stream(
    mut store: StoreContextMut<Host>,
    (columns, cursor): (Vec<Column<DataType>>, Cursor),
) -> Result<Streamed> {
    let ((queue, queued), (outcome, ended)) = (mpsc::unbounded_channel(), oneshot::channel());
    let rows = StreamReader::new(&mut store, Rows { queue: queued, current: None })?;
    let ended = FutureReader::new(&mut store, ended)?;
    store.spawn(Pump { cursor, queue, outcome })?;
    Ok((columns, rows, ended))
}
