//! A guest's connection. It runs one statement at a time.

use super::address::endpoints_of;
use super::connect::{Postgres, connect};
use super::decode::{data_type, size_of_row, values_of};
use super::encode::{Encodable, encodable, size_of_parameter};
use super::errors::PgError;
use super::types::{Column, DataType, Parameter, RowSet, Value};
use crate::outgoing::Dialler;
use crate::spin::databases::budget::{Budget, Claim};
use crate::spin::databases::lease::Lease;
use crate::spin::databases::pool::Pool;
use crate::spin::databases::table::{DatabaseTable, Residue};
use futures::StreamExt;
use futures::stream::Peekable;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};
use tokio_postgres::{Row, RowStream};
use wasmtime::Result;

pub struct Session {
    pub lease: Lease<Postgres>,
    busy: Arc<Mutex<()>>,
    /// How many statements wait for the present one.
    pub waiting: watch::Sender<usize>,
}

struct Waiting<'a>(&'a watch::Sender<usize>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

/// The rest of a query's rows. No other statement starts while it lives.
pub struct Cursor {
    pub rows: Pin<Box<Peekable<RowStream>>>,
    pub session: Arc<Session>,
    _busy: OwnedMutexGuard<()>,
}

/// Rows that wait for the guest.
pub struct Batch {
    pub rows: Vec<Vec<Value>>,
    pub claim: Claim,
}

impl Batch {
    pub fn new(budget: &Budget) -> Self {
        Self { rows: Vec::new(), claim: budget.claim(1) }
    }

    pub async fn add(&mut self, row: Row) -> Result<()> {
        self.claim.reach(self.claim.size() + size_of_row(&row)).await?;
        self.rows.push(values_of(&row)?);
        Ok(())
    }
}

/// Also gives the size of the whole command.
fn encode(sql: &str, parameters: Vec<Parameter>, error: fn(String) -> PgError) -> Result<(Vec<Encodable>, usize)> {
    let size = sql.len() + parameters.iter().map(size_of_parameter).sum::<usize>();
    let each = |(parameter, number)| encodable(parameter).map_err(|cause| error(format!("${number}: {cause}")));
    Ok((parameters.into_iter().zip(1_usize..).map(each).collect::<Result<_, _>>()?, size))
}

impl Session {
    /// `authorities` is PEM, or empty.
    pub async fn open(
        dialler: &'static Dialler,
        table: &'static DatabaseTable,
        budget: Budget,
        address: String,
        authorities: String,
    ) -> Result<Arc<Self>> {
        static POOL: OnceLock<Pool<Postgres>> = OnceLock::new();
        let failed = |error: wasmtime::Error| PgError::ConnectionFailed(error.to_string());
        let connecting = connect(dialler, &table.limits, endpoints_of(&address, table).map_err(failed)?, &authorities);
        let pool = POOL.get_or_init(|| Pool::new(&table.postgres_pool));
        let lease = Lease::take(pool, table, budget, (&address, &authorities), connecting).await.map_err(failed)?;
        Ok(Arc::new(Self { lease, busy: Arc::default(), waiting: watch::Sender::new(0) }))
    }

    async fn begin(&self) -> OwnedMutexGuard<()> {
        self.lease.expect(Residue::Resettable);
        self.waiting.send_modify(|count| *count += 1);
        let _waiting = Waiting(&self.waiting);
        self.busy.clone().lock_owned().await
    }

    pub async fn execute(self: Arc<Self>, sql: String, parameters: Vec<Parameter>) -> Result<u64> {
        let (parameters, size) = encode(&sql, parameters, PgError::ValueConversionFailed)?;
        let _busy = self.begin().await;
        Ok(self.lease.run(size, self.lease.client().client.execute_raw(&sql, parameters)).await??)
    }

    /// Returns once there is a row or an outcome, so a guest that reads no further has still had its statement run.
    pub async fn start_query(
        self: Arc<Self>,
        sql: String,
        parameters: Vec<Parameter>,
    ) -> Result<(Vec<Column<DataType>>, Cursor)> {
        let (parameters, size) = encode(&sql, parameters, PgError::BadParameter)?;
        let busy = self.begin().await;
        let client = &self.lease.client().client;
        let starting = async {
            let statement = client.prepare(&sql).await?;
            let mut rows = Box::pin(client.query_raw(&statement, parameters).await?.peekable());
            rows.as_mut().peek().await;
            wasmtime::error::Ok((statement, rows))
        };
        let (statement, rows) = self.lease.run(size, starting).await??;
        let column =
            |each: &tokio_postgres::Column| Column { name: each.name().into(), data_type: data_type(each.type_()) };
        Ok((statement.columns().iter().map(column).collect(), Cursor { rows, session: self, _busy: busy }))
    }

    pub async fn query(self: Arc<Self>, sql: String, parameters: Vec<Parameter>) -> Result<RowSet<DataType, Value>> {
        let (columns, mut cursor) = self.start_query(sql, parameters).await?;
        let lease = &cursor.session.lease;
        let mut batch = Batch::new(&lease.budget);
        while let Some(row) = lease.read(cursor.rows.next()).await? {
            batch.add(row?).await?;
        }
        Ok(RowSet { columns, rows: batch.rows })
    }
}
