//! A store that C++ keeps in this process. What it has at hand is read on the guest's own thread.

use super::request::{Reply, Request, StoreError};
use super::table::StoreTable;
use crate::ffi::Object;
use std::sync::Arc;
use tokio::sync::Mutex;
use tokio::time::timeout;
use wasmtime_wasi::runtime::spawn_blocking;

pub struct Local {
    object: Object,
    /// Requests wait here, so that a store that is stuck takes only one of the threads that files and lookups share.
    thread: Mutex<()>,
}

impl Local {
    pub fn new(object: Object) -> Self {
        Self { object, thread: Mutex::new(()) }
    }

    pub async fn ask(
        &'static self,
        table: &'static StoreTable,
        request: &Arc<Request>,
        room: usize,
    ) -> Result<Reply, StoreError> {
        if let Some(reply) = table.perform(self.object, request, room, !table.limits.waits_elsewhere) {
            return reply;
        }
        let request = request.clone();
        let elsewhere = async move {
            let turn = self.thread.lock().await;
            let work = move || {
                let _turn = turn;
                table.perform(self.object, &request, room, true).expect("it may wait")
            };
            spawn_blocking(work).await
        };
        let reply = timeout(table.limits.timeout.get(), elsewhere).await;
        reply.unwrap_or_else(|_| Err(table.reported(self.object, table.timed_out())))
    }
}
