//! Runs a statement: on the guest's own thread if C++ can answer at once, and otherwise on one that may wait.

use super::table::{SqlCall, SqlOutcome, SqlProgress, SqlSupervisor, SqlTable, SqlValue};
use super::types::{QueryResult, Row, SqliteError, Value};
use crate::ffi::{Object, Sink, Text};
use crate::stores::Room;
use std::cell::Cell;
use std::sync::{Arc, OnceLock};
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore, SemaphorePermit, mpsc, oneshot};
use wasmtime::Result;
use wasmtime_wasi::runtime::spawn_blocking;

/// It closes once both its guest and any thread that runs its statement have let go.
pub struct Session {
    table: &'static SqlTable,
    object: Object,
}

impl Drop for Session {
    fn drop(&mut self) {
        (self.table.close)(self.object);
    }
}

pub struct Answer {
    pub outcome: SqlOutcome,
    pub result: QueryResult,
    pub end: Result<(), SqliteError>,
}

impl Session {
    pub fn open(table: &'static SqlTable, label: &str) -> Option<Self> {
        let object = (table.open)(table.object, label.into());
        (!object.0.is_null()).then(|| Self { table, object })
    }
}

/// A statement whose turn on its session has come.
struct Execution {
    session: OwnedMutexGuard<Session>,
    text: String,
    parameters: Vec<Value>,
    lockouts: u32,
}

impl Execution {
    fn attempt(&self, room: usize, supervisor: Option<&SqlSupervisor>) -> Answer {
        let (mut columns, mut rows, mut end) = (Vec::new(), Vec::<Row>::new(), Ok(()));
        let width = Cell::new(0);
        let mut add_column = |name: Text| {
            columns.push(name.text().into_owned());
            width.set(columns.len());
        };
        let mut add_cell = |value: SqlValue| {
            if rows.last().is_none_or(|row| row.values.len() == width.get()) {
                rows.push(Row { values: Vec::with_capacity(width.get()) });
            }
            rows.last_mut().expect("there is a row with room").values.push(Value::copy_of(&value));
        };
        let mut fail = |cause: Text| end = Err(SqliteError::Io(cause.text().into_owned()));

        let lent: Vec<SqlValue> = self.parameters.iter().map(Value::lend).collect();
        let execute = |columns, cells, cause| {
            let (text, parameters, lockouts) = (self.text.as_str().into(), lent[..].into(), self.lockouts);
            let call = SqlCall { text, parameters, room, lockouts, supervisor, columns, cells, cause };
            (self.session.table.execute)(self.session.object, &call)
        };
        let outcome = Sink::lend(&mut add_column, |columns| {
            Sink::lend(&mut add_cell, |cells| Sink::lend(&mut fail, |cause| execute(columns, cells, cause)))
        });
        Answer { outcome, result: QueryResult { columns, rows }, end }
    }

    /// Dropping the future closes the line, which stops the statement.
    async fn attempt_elsewhere(self, room: &mut Room<'_>, place: Option<Place>) -> Result<(Self, Answer)> {
        let (sender, mut wishes) = mpsc::unbounded_channel();
        let mut line = Line { wishes: sender, places: self.long_places(), place };
        let bytes = room.bytes();
        let mut work = spawn_blocking(move || {
            let answer = self.attempt(bytes, Some(&line.supervisor()));
            (self, answer)
        });
        loop {
            tokio::select! {
                biased;
                done = &mut work => return Ok(done),
                Some((bytes, reply)) = wishes.recv() => reply.send(room.reserve(bytes).await?).unwrap_or_default(),
            }
        }
    }

    fn long_places(&self) -> &'static Semaphore {
        static PLACES: OnceLock<Semaphore> = OnceLock::new();
        PLACES.get_or_init(|| Semaphore::new(self.session.table.most_long_queries))
    }
}

type Place = SemaphorePermit<'static>;

/// What a statement's thread has of its request.
struct Line {
    /// For room, which only the request may ask Admission for.
    wishes: mpsc::UnboundedSender<(usize, oneshot::Sender<bool>)>,
    places: &'static Semaphore,
    place: Option<Place>,
}

impl Line {
    fn supervisor(&mut self) -> SqlSupervisor {
        fn line_at<'a>(object: Object) -> &'a mut Line {
            // SAFETY: the line outlives the attempt that is given its supervisor, and nothing else uses it meanwhile.
            unsafe { &mut *object.0.cast() }
        }
        extern "C" fn is_wanted(line: Object) -> bool {
            !line_at(line).wishes.is_closed()
        }
        extern "C" fn may_run_long(line: Object) -> bool {
            let line = line_at(line);
            line.place = line.place.take().or_else(|| line.places.try_acquire().ok());
            line.place.is_some()
        }
        extern "C" fn reserve(line: Object, bytes: usize) -> bool {
            let (reply, replied) = oneshot::channel();
            line_at(line).wishes.send((bytes, reply)).is_ok() && replied.blocking_recv().unwrap_or(false)
        }
        SqlSupervisor { object: Object(std::ptr::from_mut(self).cast()), is_wanted, may_run_long, reserve }
    }
}

/// The error sheds the guest.
pub async fn execute(
    session: Arc<Mutex<Session>>,
    text: String,
    parameters: Vec<Value>,
    mut room: Room<'_>,
) -> Result<Answer> {
    let mut execution = Execution { session: session.lock_owned().await, text, parameters, lockouts: 0 };
    let mut answer = execution.attempt(room.bytes(), None);
    loop {
        let mut place = None;
        // Each wait is without a thread, since whoever is waited for may need one.
        match answer.outcome.progress {
            SqlProgress::Done | SqlProgress::Failed => return Ok(answer),
            SqlProgress::WouldWait => drop(answer),
            SqlProgress::Locked => {
                execution.lockouts += 1;
                tokio::time::sleep(answer.outcome.pause.get()).await;
            }
            SqlProgress::Crowded => {
                drop(answer);
                place = Some(execution.long_places().acquire().await?);
            }
        }
        (execution, answer) = execution.attempt_elsewhere(&mut room, place).await?;
    }
}
