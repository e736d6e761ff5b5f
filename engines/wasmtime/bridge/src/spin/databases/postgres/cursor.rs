//! A query's rows, as they arrive.

use super::connect::Postgres;
use super::decode::{data_type, size_of_row, values_of};
use super::encode::Encodable;
use super::types::{Column, DataType, Value};
use crate::spin::databases::budget::Claim;
use crate::spin::databases::lease::Lease;
use futures::stream::Peekable;
use futures::{FutureExt, StreamExt};
use std::pin::Pin;
use std::sync::Arc;
use tokio_postgres::RowStream;
use wasmtime::Result;

pub struct Command {
    pub sql: String,
    pub parameters: Vec<Encodable>,
    pub size: usize,
}

/// Rows that wait for the guest.
pub struct Batch {
    pub rows: Vec<Vec<Value>>,
    pub claim: Claim,
}

/// If it is dropped early, the next statement or the reset skips the remaining rows.
pub struct Cursor {
    rows: Pin<Box<Peekable<RowStream>>>,
    pub lease: Arc<Lease<Postgres>>,
}

impl Cursor {
    /// Returns once there is a row or an outcome, so a guest that reads no further has still had its statement run.
    pub async fn open(lease: Arc<Lease<Postgres>>, command: Command) -> Result<(Vec<Column<DataType>>, Self)> {
        let client = &lease.client().client;
        let starting = async {
            let statement = client.prepare(&command.sql).await?;
            let mut rows = Box::pin(client.query_raw(&statement, command.parameters).await?.peekable());
            rows.as_mut().peek().await;
            wasmtime::error::Ok((statement, rows))
        };
        let (statement, rows) = lease.run(command.size, starting).await??;
        let columns = statement.columns().iter();
        let columns = columns.map(|each| Column { name: each.name().into(), data_type: data_type(each.type_()) });
        Ok((columns.collect(), Self { rows, lease }))
    }

    pub fn new_batch(&self) -> Batch {
        Batch { rows: Vec::new(), claim: self.lease.budget.claim(1) }
    }

    /// Waits for one row, and adds those that have arrived with it. Tells whether more may follow.
    pub async fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let mut next = Some(self.lease.read(self.rows.next()).await?);
        while let Some(arrived) = next {
            let Some(row) = arrived.transpose()? else { return Ok(false) };
            batch.claim.reach(batch.claim.size() + size_of_row(&row)).await?;
            batch.rows.push(values_of(&row)?);
            next = self.rows.next().now_or_never();
        }
        Ok(true)
    }
}
