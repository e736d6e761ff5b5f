//! Ends an epoch at intervals, which makes running guests yield their threads. It sleeps while there are none.

use crate::admission::AdmissionTable;
use std::io;
use std::thread::{self, Thread};
use std::time::Duration;
use wasmtime::Engine;

pub struct Ticker(Thread);

impl Ticker {
    pub fn start(engine: Engine, slice: Duration, admission: &'static AdmissionTable) -> io::Result<Self> {
        let ticking = thread::Builder::new().name("epoch".into()).spawn(move || {
            loop {
                if !admission.is_busy() {
                    thread::park();
                }
                thread::sleep(slice.min(admission.tick()));
                engine.increment_epoch();
            }
        });
        Ok(Self(ticking?.thread().clone()))
    }

    /// Call it once Admission has become busy.
    pub fn wake(&self) {
        self.0.unpark();
    }
}
