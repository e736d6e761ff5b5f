//! Ends an epoch from the thread that a guest runs on, if the ticker is late.
//!
//! On a busy node the ticker may wait for a CPU while a guest runs on another, and takes memory all the time. A timer's
//! signal needs no CPU but the guest's own.

use std::cell::Cell;
use std::ptr::{null, null_mut};
use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, compiler_fence};
use std::time::Duration;
use wasmtime::Engine;

/// Processes ignore it by default, so nobody loses anything by this use.
const SIGNAL: libc::c_int = libc::SIGURG;

static TICKS: AtomicU64 = AtomicU64::new(0);

/// Its thread shares it only with the signal's handler.
struct Alarm {
    timer: Cell<Option<libc::timer_t>>,
    /// Zero while it is off.
    period: Cell<Duration>,
    /// Null while no guest runs.
    engine: Cell<*const Engine>,
    ticks_seen: Cell<u64>,
}

thread_local! {
    static ALARM: Alarm = const {
        Alarm { timer: Cell::new(None), period: Cell::new(Duration::ZERO), engine: Cell::new(null()), ticks_seen: Cell::new(0) }
    };
}

pub fn note_tick() {
    TICKS.fetch_add(1, Relaxed);
}

/// While `guest` runs, no more than two periods pass without the end of an epoch. A period of zero sets no alarm.
pub fn during<T>(engine: &Engine, period: Duration, guest: impl FnOnce() -> T) -> T {
    if period.is_zero() {
        return guest();
    }
    ALARM.with(|alarm| {
        alarm.engine.set(engine);
        compiler_fence(SeqCst);
        // It stays on between guests, since setting it for each would be costly.
        if alarm.period.get() != period {
            alarm.timer.set(alarm.timer.get().or_else(new_timer));
            alarm.set(period);
        }
        let result = guest();
        alarm.engine.set(null());
        compiler_fence(SeqCst);
        result
    })
}

impl Alarm {
    fn set(&self, period: Duration) {
        self.period.set(period);
        let Some(timer) = self.timer.get() else { return };
        let period = libc::timespec { tv_sec: period.as_secs() as _, tv_nsec: period.subsec_nanos().into() };
        // SAFETY: the timer is never deleted.
        unsafe {
            libc::timer_settime(timer, 0, &libc::itimerspec { it_interval: period, it_value: period }, null_mut())
        };
    }
}

extern "C" fn ring(_: libc::c_int) {
    // SAFETY: `during` borrows the engine for as long as it is set. Wasmtime allows its call in a signal's handler.
    ALARM.with(|alarm| match unsafe { alarm.engine.get().as_ref() } {
        None => alarm.set(Duration::ZERO),
        Some(engine) => {
            if alarm.ticks_seen.get() == TICKS.load(Relaxed) {
                engine.increment_epoch();
                note_tick();
            }
            alarm.ticks_seen.set(TICKS.load(Relaxed));
        }
    });
}

/// One that signals this thread.
fn new_timer() -> Option<libc::timer_t> {
    static HANDLER: Once = Once::new();
    // SAFETY: zeros are valid in both structures, and each call gets pointers to values that outlive it.
    unsafe {
        HANDLER.call_once(|| {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = ring as extern "C" fn(libc::c_int) as usize;
            action.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
            libc::sigaction(SIGNAL, &action, null_mut());
        });
        let mut event: libc::sigevent = std::mem::zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = SIGNAL;
        event.sigev_notify_thread_id = libc::gettid();
        let mut timer = null_mut();
        (libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0).then_some(timer)
    }
}
