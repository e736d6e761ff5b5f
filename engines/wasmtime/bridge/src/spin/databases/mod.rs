//! Spin's interfaces to Redis and PostgreSQL. A guest's handle is a `lease` of a `link` from the protocol's `pool`.

mod budget;
mod functions;
mod lease;
mod link;
mod meter;
mod pool;
mod postgres;
mod redis;
mod table;

use crate::extension::Extension;
use crate::ffi::Text;
use table::DatabaseTable;

#[repr(u8)]
#[derive(Clone, Copy)]
#[expect(dead_code, reason = "C++ makes these")]
pub enum DatabaseInterface {
    Redis2,
    Redis3,
    Postgres2,
    Postgres3,
    Postgres4,
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_spin_database(
    interface: DatabaseInterface,
    name: Text,
    table: &'static DatabaseTable,
) -> &'static Extension {
    let name = name.text().into_owned();
    Extension::leak(move |linker| match interface {
        DatabaseInterface::Redis2 => redis::add_to(linker, &name, table, functions::Style::Blocking),
        DatabaseInterface::Redis3 => redis::add_to(linker, &name, table, functions::Style::Async),
        DatabaseInterface::Postgres2 => postgres::add_v2_to(linker, &name, table),
        DatabaseInterface::Postgres3 => postgres::add_v3_to(linker, &name, table),
        DatabaseInterface::Postgres4 => postgres::add_v4_to(linker, &name, table),
    })
}
