//! What a connection is waiting for, and so how long it may stay quiet. Time that a guest takes is never held against
//! its client.

use super::Settings;
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::time::Instant;

struct State {
    requests: usize,
    /// Bodies that wait for the client to send or to take more.
    stalls: usize,
    write_blocked: bool,
    progress: Instant,
    /// When the first byte of an unfinished request head came.
    head: Option<Instant>,
    /// None before the first request.
    http2: Option<bool>,
}

#[derive(Clone)]
pub struct Activity(Arc<Mutex<State>>);

impl Activity {
    pub fn new() -> Self {
        let progress = Instant::now();
        Self(Arc::new(Mutex::new(State {
            requests: 0,
            stalls: 0,
            write_blocked: false,
            progress,
            head: None,
            http2: None,
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn is_http2(&self) -> bool {
        self.state().http2 == Some(true)
    }

    pub fn is_busy(&self) -> bool {
        self.state().requests > 0
    }

    /// None while nothing is expected of the client.
    pub fn deadline(&self, settings: &Settings, closing: bool) -> Option<Instant> {
        let state = self.state();
        let (since, allowed) = match (state.requests, state.head) {
            _ if state.write_blocked => (state.progress, settings.idle_timeout),
            (1.., _) if state.stalls > 0 => (state.progress, settings.idle_timeout),
            (1.., _) => return None,
            (0, Some(started)) => (started, settings.header_timeout),
            // A client that was just active may be sending its next request, which closing at once would lose.
            _ if closing => (state.progress, settings.linger),
            _ if state.http2.is_none() => (state.progress, settings.header_timeout),
            _ => (state.progress, settings.idle_timeout),
        };
        Some(since + allowed.get())
    }

    pub fn note_read(&self) {
        let mut state = self.state();
        if state.requests == 0 && state.http2 != Some(true) {
            state.head.get_or_insert_with(Instant::now);
        }
    }

    /// The preface stands for a first request: the connection may then idle, and its pings begin no head.
    pub fn note_http2(&self) {
        let mut state = self.state();
        (state.http2, state.head) = (Some(true), None);
    }

    pub fn note_write(&self, blocked: bool) {
        let mut state = self.state();
        if std::mem::replace(&mut state.write_blocked, blocked) != blocked {
            state.progress = Instant::now();
        }
    }

    pub fn begin_request(&self, http2: bool) -> InFlight {
        let mut state = self.state();
        state.requests += 1;
        state.head = None;
        state.http2 = Some(http2);
        InFlight(self.clone())
    }
}

pub struct InFlight(Activity);

impl InFlight {
    pub fn stall(&self) -> Stall {
        Stall { activity: self.0.clone(), stalled: false }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.requests -= 1;
        state.progress = Instant::now();
    }
}

/// Whether one body waits for the client.
pub struct Stall {
    activity: Activity,
    stalled: bool,
}

impl Stall {
    /// Any change counts as progress.
    pub fn set(&mut self, stalled: bool) {
        if std::mem::replace(&mut self.stalled, stalled) != stalled {
            let mut state = self.activity.state();
            state.stalls = if stalled { state.stalls + 1 } else { state.stalls - 1 };
            state.progress = Instant::now();
        }
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.set(false);
    }
}
