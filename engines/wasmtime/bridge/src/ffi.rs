//! Values that cross the C interface.

use std::borrow::Cow;
use wasmtime_c_api::wasmtime_error_t;

/// Null on success, as in Wasmtime's own C API.
pub type Status = Option<Box<wasmtime_error_t>>;

pub fn status(work: impl FnOnce() -> wasmtime::Result<()>) -> Status {
    work().err().map(|error| Box::new(error.into()))
}

/// Items that the caller lends for the length of a call.
#[repr(C)]
pub struct Slice<T> {
    data: *const T,
    size: usize,
}

pub type Text = Slice<u8>;

impl<T> Slice<T> {
    pub fn items(&self) -> &[T] {
        if self.size == 0 {
            return &[];
        }
        // SAFETY: bridge.h has the caller keep `size` items alive at `data`.
        unsafe { std::slice::from_raw_parts(self.data, self.size) }
    }
}

impl<T> From<&[T]> for Slice<T> {
    fn from(items: &[T]) -> Self {
        Self { data: items.as_ptr(), size: items.len() }
    }
}

impl Slice<Text> {
    pub fn strings(&self) -> Vec<String> {
        self.items().iter().map(|item| item.text().into_owned()).collect()
    }
}

impl Text {
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.items())
    }
}
