//! A query's rows as a stream. They are read no faster than the guest takes them, unless another of its statements
//! waits for the connection. Then the rest are read into memory, since the guest may want that one's result first.

use super::cursor::{Batch, Cursor};
use super::errors::PgError;
use super::line::{Line, Runner};
use super::types::{Column, DataType, Value};
use crate::host::Host;
use crate::spin::databases::functions::for_guest;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use wasmtime::component::{Destination, FutureReader, StreamProducer, StreamReader, StreamResult, VecBuffer};
use wasmtime::{Result, StoreContextMut};

/// How many batches may wait, beside the one that the guest is reading.
const BATCHES_AHEAD: usize = 2;

type Columns = Vec<Column<DataType>>;
type Queued = (Batch, Option<OwnedSemaphorePermit>);
type Streamed = (Columns, StreamReader<Vec<Value>>, FutureReader<Result<(), PgError>>);

async fn pump(
    mut cursor: Cursor,
    queue: &mpsc::UnboundedSender<Queued>,
    mut waiting: watch::Receiver<usize>,
) -> Result<()> {
    let (room, mut spilled) = (Arc::new(Semaphore::new(BATCHES_AHEAD)), 0);
    loop {
        let permit = tokio::select! {
            biased;
            permit = room.clone().acquire_owned() => permit.ok(),
            _ = waiting.wait_for(|&count| count > 0) => None,
        };
        let mut batch = cursor.new_batch();
        let goes_on = cursor.fill(&mut batch).await;
        if permit.is_none() {
            spilled += batch.claim.size();
            cursor.lease.budget.check_size(spilled)?;
        }
        if !batch.rows.is_empty() {
            _ = queue.send((batch, permit));
        }
        if !goes_on? {
            return Ok(());
        }
    }
}

struct Rows {
    queue: mpsc::UnboundedReceiver<Queued>,
    /// Its rows are with Wasmtime until the guest has read them all.
    current: Option<Batch>,
    runner: Runner,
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
        self.runner.poll(cx);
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

pub struct Streaming {
    columns: Columns,
    rows: Rows,
    outcome: oneshot::Receiver<Result<()>>,
}

impl Streaming {
    pub async fn begin(
        line: &Line,
        opening: impl Future<Output = Result<(Columns, Cursor)>> + Send + 'static,
    ) -> Result<Self> {
        let ((queue, queued), (end, outcome)) = (mpsc::unbounded_channel(), oneshot::channel());
        let waiting = line.waiting.subscribe();
        let work = async move {
            let (columns, cursor) = opening.await?;
            let pumping = async move {
                _ = end.send(tokio::select! {
                    biased;
                    () = queue.closed() => Ok(()),
                    pumped = pump(cursor, &queue, waiting) => pumped,
                });
            };
            Ok((columns, pumping))
        };
        let columns = line.run(work).await?;
        Ok(Self { columns, rows: Rows { queue: queued, current: None, runner: line.runner.clone() }, outcome })
    }

    pub fn give(mut store: StoreContextMut<Host>, Self { columns, rows, outcome }: Self) -> Result<Streamed> {
        let outcome = rows.runner.clone().until(outcome);
        let outcome = FutureReader::new(&mut store, async { for_guest(outcome.await?) })?;
        Ok((columns, StreamReader::new(&mut store, rows)?, outcome))
    }
}
