//! Spin's SQLite interface. Each version only adds functions, so one set of definitions serves them all.

mod session;
mod table;
mod types;

use super::grant::Grant;
use crate::extension::Extension;
use crate::ffi::Text;
use crate::host::Host;
use session::{Answer, Session, execute};
use std::future::ready;
use std::sync::Arc;
use table::{SqlOutcome, SqlTable};
use tokio::sync::Mutex;
use types::{SqliteError, Value};
use wasmtime::Result;
use wasmtime::component::{FutureReader, LinkerInstance, Resource, ResourceType, StreamReader};

struct Connection {
    session: Arc<Mutex<Session>>,
    last_insert_rowid: i64,
    changes: u64,
    /// The part of its instance's grant that the session takes between statements.
    held: usize,
    /// No other request may find the session.
    _tie: Arc<()>,
}

type Handle = Resource<Connection>;
type Statement = (Handle, String, Vec<Value>);

fn open(host: &mut Host, table: &'static SqlTable, label: &str) -> Result<(Result<Handle, SqliteError>,)> {
    let Some(session) = Session::open(table, label) else { return Ok((Err(SqliteError::AccessDenied),)) };
    let tie = host.tie();
    // The instance has one tie itself.
    if Arc::strong_count(&tie) - 1 > table.most_sessions {
        return Ok((Err(SqliteError::Io("too many connections are open".into())),));
    }
    let session = Arc::new(session.into());
    Ok((Ok(host.table.push(Connection { session, last_insert_rowid: 0, changes: 0, held: 0, _tie: tie })?),))
}

fn begin(host: &mut Host, handle: &Handle) -> Result<(Grant, Arc<Mutex<Session>>)> {
    let mut grant = Grant::take(host);
    let connection = host.table.get_mut(handle)?;
    grant.bytes += std::mem::take(&mut connection.held);
    Ok((grant, connection.session.clone()))
}

fn finish(host: &mut Host, handle: &Handle, mut grant: Grant, outcome: &SqlOutcome) -> Result<()> {
    let connection = host.table.get_mut(handle)?;
    let held = outcome.held.saturating_sub(connection.held).min(grant.bytes);
    (connection.last_insert_rowid, connection.changes) = (outcome.last_insert_rowid, outcome.changes);
    connection.held += held;
    grant.bytes -= held;
    grant.give_back(host);
    Ok(())
}

fn add_blocking_to(instance: &mut LinkerInstance<Host>, table: &'static SqlTable) -> Result<()> {
    instance.resource("connection", ResourceType::host::<Connection>(), |mut store, connection| {
        let host = store.data_mut();
        host.store_room += host.table.delete(Handle::new_own(connection))?.held;
        Ok(())
    })?;
    instance.func_wrap("[static]connection.open", move |mut store, (label,): (String,)| {
        open(store.data_mut(), table, &label)
    })?;
    instance.func_wrap_async("[method]connection.execute", |mut store, (handle, text, parameters): Statement| {
        Box::new(async move {
            // A blocking call stops the instance's other calls, so one of those would never give the session up.
            if store.data().table.get(&handle)?.session.try_lock().is_err() {
                return Ok((Err(SqliteError::Io("the connection is busy with execute-async".into())),));
            }
            let (mut grant, session) = begin(store.data_mut(), &handle)?;
            let Answer { outcome, result, end } = execute(session, text, parameters, grant.room()).await?;
            finish(store.data_mut(), &handle, grant, &outcome)?;
            Ok((end.map(|()| result),))
        })
    })?;
    instance.func_wrap("[method]connection.last-insert-rowid", |store, (handle,): (Handle,)| {
        Ok((store.data().table.get(&handle)?.last_insert_rowid,))
    })?;
    instance.func_wrap("[method]connection.changes", |store, (handle,): (Handle,)| {
        Ok((store.data().table.get(&handle)?.changes,))
    })
}

fn add_async_to(instance: &mut LinkerInstance<Host>, table: &'static SqlTable) -> Result<()> {
    instance.func_wrap_concurrent("[static]connection.open-async", move |accessor, (label,): (String,)| {
        Box::pin(ready(accessor.with(|mut access| open(access.get(), table, &label))))
    })?;
    instance.func_wrap_concurrent("[method]connection.execute-async", |accessor, statement: Statement| {
        Box::pin(async move {
            let (handle, text, parameters) = statement;
            let (mut grant, session) = accessor.with(|mut access| begin(access.get(), &handle))?;
            let Answer { outcome, result, end } = execute(session, text, parameters, grant.room()).await?;
            accessor.with(|mut access| {
                finish(access.get(), &handle, grant, &outcome)?;
                let rows = StreamReader::new(&mut access, result.rows)?;
                // As in Spin, even a statement that cannot be parsed fails only through the future.
                let end = FutureReader::new(&mut access, ready(wasmtime::error::Ok(end)))?;
                Ok((Ok::<_, SqliteError>((result.columns, rows, end)),))
            })
        })
    })?;
    instance.func_wrap_concurrent("[method]connection.last-insert-rowid-async", |accessor, (handle,): (Handle,)| {
        Box::pin(ready(accessor.with(|mut access| Ok((access.get().table.get(&handle)?.last_insert_rowid,)))))
    })?;
    instance.func_wrap_concurrent("[method]connection.changes-async", |accessor, (handle,): (Handle,)| {
        Box::pin(ready(accessor.with(|mut access| Ok((access.get().table.get(&handle)?.changes,)))))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_spin_sqlite(interface: Text, has_async: bool, table: SqlTable) -> &'static Extension {
    let (interface, table) = (interface.text().into_owned(), &*Box::leak(Box::new(table)));
    Extension::leak(move |linker| {
        let has_async = has_async && linker.engine().get_concurrency_support();
        let mut instance = linker.instance(&interface)?;
        add_blocking_to(&mut instance, table)?;
        if has_async { add_async_to(&mut instance, table) } else { Ok(()) }
    })
}
