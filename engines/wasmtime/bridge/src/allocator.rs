//! The system's allocator, with a small stock of freed blocks on each thread that serves HTTP. A fresh instance takes
//! and frees many blocks in a burst, which overflows glibc's own stock of seven for each size.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

const STEP: usize = 16;
const CLASSES: usize = 512;
const STOCK_BYTES: usize = 256 << 10;

struct Stock {
    /// Each free block holds the address of the next one of its class.
    lists: Cell<Option<&'static [Cell<*mut u8>; CLASSES]>>,
    bytes: Cell<usize>,
}

thread_local! {
    static STOCK: Stock = const { Stock { lists: Cell::new(None), bytes: Cell::new(0) } };
}

/// Only for threads that last as long as the process, since a stock is never given back.
pub fn keep_stock() {
    STOCK.with(|stock| {
        if stock.lists.get().is_none() {
            stock.lists.set(Some(Box::leak(Box::new([const { Cell::new(null_mut()) }; CLASSES]))));
        }
    });
}

/// Every thread rounds sizes up alike, so a block fits its class wherever it was allocated.
fn rounded(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size().next_multiple_of(STEP), layout.align().max(STEP)).unwrap_or(layout)
}

impl Stock {
    fn list(&self, rounded: Layout) -> Option<&'static Cell<*mut u8>> {
        self.lists.get()?.get(rounded.size() / STEP).filter(|_| rounded.align() == STEP)
    }
}

struct Stocked;

#[global_allocator]
static ALLOCATOR: Stocked = Stocked;

// SAFETY: System only ever sees rounded layouts. A block on a list is free, aligned, and large enough for an address.
unsafe impl GlobalAlloc for Stocked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let layout = rounded(layout);
        STOCK.with(|stock| match stock.list(layout) {
            Some(list) if !list.get().is_null() => {
                stock.bytes.set(stock.bytes.get() - layout.size());
                list.replace(unsafe { list.get().cast::<*mut u8>().read() })
            }
            _ => unsafe { System.alloc(layout) },
        })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let layout = rounded(layout);
        STOCK.with(|stock| match stock.list(layout) {
            Some(list) if stock.bytes.get() < STOCK_BYTES => {
                stock.bytes.set(stock.bytes.get() + layout.size());
                unsafe { block.cast::<*mut u8>().write(list.replace(block)) }
            }
            _ => unsafe { System.dealloc(block, layout) },
        })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if STOCK.with(|stock| stock.list(rounded(layout)).is_none()) {
            return unsafe { System.alloc_zeroed(rounded(layout)) };
        }
        let block = unsafe { self.alloc(layout) };
        if !block.is_null() {
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let wanted = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        if STOCK.with(|stock| stock.list(rounded(wanted)).is_none()) {
            return unsafe { System.realloc(block, rounded(layout), rounded(wanted).size()) };
        }
        let moved = unsafe { self.alloc(wanted) };
        if !moved.is_null() {
            unsafe { moved.copy_from_nonoverlapping(block, size.min(layout.size())) };
            unsafe { self.dealloc(block, layout) };
        }
        moved
    }
}
