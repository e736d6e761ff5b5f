//! A guest's connection.

use super::address::endpoints_of;
use super::connect::{Postgres, connect};
use super::cursor::{Command, Cursor};
use super::encode::{encodable, size_of_parameter};
use super::errors::PgError;
use super::line::Line;
use super::stream::Streaming;
use super::types::{DataType, Parameter, RowSet, Value};
use crate::outgoing::Dialler;
use crate::spin::databases::budget::Budget;
use crate::spin::databases::lease::Lease;
use crate::spin::databases::pool::Pool;
use crate::spin::databases::table::{DatabaseTable, Residue};
use std::future::ready;
use std::sync::{Arc, OnceLock};
use wasmtime::Result;

pub struct Session {
    lease: Arc<Lease<Postgres>>,
    line: Line,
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
        Ok(Arc::new(Self { lease: lease.into(), line: Line::new() }))
    }

    /// `error` is for a parameter that has no value in SQL.
    fn command(&self, sql: String, parameters: Vec<Parameter>, error: fn(String) -> PgError) -> Result<Command> {
        self.lease.expect(Residue::Resettable);
        let size = sql.len() + parameters.iter().map(size_of_parameter).sum::<usize>();
        let each = |(parameter, number)| encodable(parameter).map_err(|cause| error(format!("${number}: {cause}")));
        Ok(Command {
            sql,
            parameters: parameters.into_iter().zip(1_usize..).map(each).collect::<Result<_, _>>()?,
            size,
        })
    }

    pub async fn execute(self: Arc<Self>, sql: String, parameters: Vec<Parameter>) -> Result<u64> {
        let Command { sql, parameters, size } = self.command(sql, parameters, PgError::ValueConversionFailed)?;
        let lease = self.lease.clone();
        let work = async move {
            let count = lease.run(size, lease.client().client.execute_raw(&sql, parameters)).await??;
            Ok((count, ready(())))
        };
        self.line.run(work).await
    }

    pub async fn query(self: Arc<Self>, sql: String, parameters: Vec<Parameter>) -> Result<RowSet<DataType, Value>> {
        let opening = Cursor::open(self.lease.clone(), self.command(sql, parameters, PgError::BadParameter)?);
        let work = async move {
            let (columns, mut cursor) = opening.await?;
            let mut batch = cursor.new_batch();
            while cursor.fill(&mut batch).await? {}
            Ok((RowSet { columns, rows: batch.rows }, ready(())))
        };
        self.line.run(work).await
    }

    pub async fn stream(self: Arc<Self>, sql: String, parameters: Vec<Parameter>) -> Result<Streaming> {
        let opening = Cursor::open(self.lease.clone(), self.command(sql, parameters, PgError::BadParameter)?);
        Streaming::begin(&self.line, opening).await
    }
}
