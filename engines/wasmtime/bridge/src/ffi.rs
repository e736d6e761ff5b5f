//! Values that cross the C interface.

use std::borrow::Cow;
use std::ffi::{c_char, c_void};
use std::net::{IpAddr, Ipv6Addr};
use std::ptr::null_mut;
use std::time::Duration;
use wasmtime::component::Component;
use wasmtime::{Config, Engine, Module};
use wasmtime_c_api::{wasm_config_t, wasm_engine_t, wasmtime_component_t, wasmtime_error_t, wasmtime_module_t};

const fn same_layout<A, B>() -> bool {
    size_of::<A>() == size_of::<B>() && align_of::<A>() == align_of::<B>()
}

// Each of these types of the C API wraps one private field, and passes as that field. A second field would show here.
const _: () = assert!(same_layout::<wasm_config_t, Config>());
const _: () = assert!(same_layout::<wasm_engine_t, Engine>());
const _: () = assert!(same_layout::<wasmtime_module_t, Module>());
const _: () = assert!(same_layout::<wasmtime_component_t, Component>());

/// Null on success, and otherwise an error that the caller owns, as in Wasmtime's own C API.
pub type Status = *mut wasmtime_error_t;

pub fn status(work: impl FnOnce() -> wasmtime::Result<()>) -> Status {
    work().map_or_else(|error| Box::into_raw(Box::new(error.into())), |()| null_mut())
}

/// Items that are lent for the length of a call.
#[repr(C)]
pub struct Slice<T> {
    data: *const T,
    size: usize,
}

impl<T> Slice<T> {
    pub fn items(&self) -> &[T] {
        // SAFETY: the lender keeps `size` items alive at `data`.
        if self.size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.size) } }
    }
}

impl<T> From<&[T]> for Slice<T> {
    fn from(items: &[T]) -> Self {
        Self { data: items.as_ptr(), size: items.len() }
    }
}

/// Text that is lent for the length of a call.
#[repr(C)]
pub struct Text {
    data: *const c_char,
    size: usize,
}

impl Text {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: as for a slice.
        if self.size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data.cast(), self.size) } }
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes())
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr().cast(), size: bytes.len() }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

/// How one side returns a list to the other: it calls `put` for each item, before it returns.
#[repr(C)]
pub struct Sink<T> {
    receiver: *mut c_void,
    put: extern "C" fn(receiver: *mut c_void, item: T),
}

impl<T> Sink<T> {
    pub fn lend<R>(mut receive: &mut dyn FnMut(T), call: impl FnOnce(Self) -> R) -> R {
        extern "C" fn put<T>(receiver: *mut c_void, item: T) {
            // SAFETY: it points to `receive`, which outlives the call.
            unsafe { (*receiver.cast::<&mut dyn FnMut(T)>())(item) }
        }
        call(Self { receiver: (&raw mut receive).cast(), put })
    }

    pub fn put(&self, item: T) {
        (self.put)(self.receiver, item);
    }
}

/// Something of one side that the other only holds and hands back, from any thread. A table's object lives until the
/// process ends.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Object(pub *mut c_void);

// SAFETY: the side that owns an object guards it.
unsafe impl Send for Object {}
unsafe impl Sync for Object {}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Milliseconds(u64);

impl Milliseconds {
    pub fn get(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

/// IPv6, or IPv4 mapped into it.
#[repr(C)]
pub struct Address {
    octets: [u8; 16],
}

impl From<IpAddr> for Address {
    fn from(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self { octets: address.to_ipv6_mapped().octets() },
            IpAddr::V6(address) => Self { octets: address.octets() },
        }
    }
}

impl Address {
    pub fn get(&self) -> IpAddr {
        Ipv6Addr::from(self.octets).to_canonical()
    }
}
