//! Runs a connection's statements one after another. Whoever waits for one also runs those before it, since a blocking
//! call holds the whole instance, and so the guest's async calls could not run their own.

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use std::task::Context;
use tokio::sync::{mpsc, oneshot, watch};
use wasmtime::Result;

/// The statements are dropped with the last of these.
#[derive(Clone)]
pub struct Runner(Option<Shared<BoxFuture<'static, ()>>>);

impl Runner {
    pub fn poll(&mut self, cx: &mut Context<'_>) {
        self.0.take_if(|statements| statements.poll_unpin(cx).is_ready());
    }

    /// Runs statements until one of them has brought about `event`.
    pub async fn until<T>(mut self, mut event: impl Future<Output = T> + Unpin) -> T {
        let running = std::future::poll_fn(|cx| {
            self.poll(cx);
            event.poll_unpin(cx)
        });
        running.await
    }
}

pub struct Line {
    statements: mpsc::UnboundedSender<BoxFuture<'static, ()>>,
    pub runner: Runner,
    /// How many have not begun.
    pub waiting: watch::Sender<usize>,
}

impl Line {
    pub fn new() -> Self {
        let (statements, mut queue) = mpsc::unbounded_channel::<BoxFuture<()>>();
        let waiting = watch::Sender::new(0);
        let count = waiting.clone();
        let running = async move {
            while let Some(statement) = queue.recv().await {
                count.send_modify(|count| *count -= 1);
                statement.await;
            }
        };
        Self { statements, runner: Runner(Some(running.boxed().shared())), waiting }
    }

    /// `work` gives the caller's value, and what else must end before the next statement begins.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<(T, impl Future<Output = ()> + Send)>> + Send + 'static,
    ) -> Result<T> {
        let (mut caller, result) = oneshot::channel();
        let statement = async move {
            let worked = tokio::select! {
                biased;
                () = caller.closed() => return,
                worked = work => worked,
            };
            match worked {
                Ok((value, rest)) => {
                    _ = caller.send(Ok(value));
                    rest.await;
                }
                Err(error) => _ = caller.send(Err(error)),
            }
        };
        self.waiting.send_modify(|count| *count += 1);
        _ = self.statements.send(statement.boxed());
        self.runner.clone().until(result).await?
    }
}
