//! Ends an epoch at intervals, which makes running guests yield their threads. It sleeps while there are none.
//!
//! It is the one thread that serves no request, so it also takes the steps of a change to optimised code.

use crate::admission::AdmissionTable;
use crate::ffi::{Milliseconds, Object};
use crate::pool::engines;
use std::io;
use std::thread::{self, Thread};
use std::time::Duration;

/// The table of ChangeOver. Its object is null if there is none to make.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ChangeOverTable {
    object: Object,
    /// Tells whether more steps are due.
    step: extern "C" fn(Object) -> bool,
    /// Between them, while the server is idle.
    interval: Milliseconds,
}

pub struct Ticker(Thread);

impl Ticker {
    pub fn start(
        slice: Duration,
        admission: &'static AdmissionTable,
        change: &'static ChangeOverTable,
    ) -> io::Result<Self> {
        let ticking = thread::Builder::new().name("epoch".into()).spawn(move || {
            let mut is_changing = !change.object.0.is_null();
            loop {
                is_changing = is_changing && (change.step)(change.object);
                if !admission.is_busy() {
                    if is_changing {
                        thread::park_timeout(change.interval.get());
                        continue;
                    }
                    thread::park();
                }
                thread::sleep(slice.min(admission.tick()));
                engines().iter().for_each(|shared| shared.engine.increment_epoch());
            }
        });
        Ok(Self(ticking?.thread().clone()))
    }

    /// Call it once Admission has become busy.
    pub fn wake(&self) {
        self.0.unpark();
    }
}
