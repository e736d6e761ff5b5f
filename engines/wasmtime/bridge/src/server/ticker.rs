//! Ends an epoch at intervals, which makes running guests yield their threads. It sleeps while there are none.

use std::io;
use std::thread::{self, Thread};
use std::time::Duration;
use wasmtime::Engine;

pub struct Ticker(Thread);

impl Ticker {
    pub fn start(engine: Engine, interval: Duration, busy: impl Fn() -> bool + Send + 'static) -> io::Result<Self> {
        let ticking = thread::Builder::new().name("epoch".into()).spawn(move || {
            loop {
                if !busy() {
                    thread::park();
                }
                thread::sleep(interval);
                engine.increment_epoch();
            }
        });
        Ok(Self(ticking?.thread().clone()))
    }

    /// Call it once `busy` has become true.
    pub fn wake(&self) {
        self.0.unpark();
    }
}
