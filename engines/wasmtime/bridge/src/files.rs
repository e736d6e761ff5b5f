//! The table of ComponentFiles, which serves every path that a guest gives, and Wasmtime's descriptors for its files.

use crate::ffi::{Object, Sink, Text};
use std::ffi::c_int;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use wasmtime::Result;
use wasmtime_wasi::filesystem::{Descriptor, Dir, File};
use wasmtime_wasi::{FsPerms, OpenMode};

#[repr(C)]
pub struct Path {
    folder: RawFd,
    text: Text,
    /// Whether to follow a link at its end.
    follow: bool,
}

/// A path that keeps its folder open, since a call may outlast its guest.
pub struct OwnedPath {
    folder: Dir,
    text: String,
    follow: bool,
}

impl OwnedPath {
    pub fn new(folder: &Descriptor, text: String, follow: bool) -> Result<Self> {
        let Descriptor::Dir(folder) = folder else { return Err(errno(libc::ENOTDIR)) };
        Ok(Self { folder: folder.clone(), text, follow })
    }

    pub fn lend(&self) -> Path {
        Path { folder: self.folder.dir.as_raw_fd(), text: self.text.as_str().into(), follow: self.follow }
    }
}

/// A call that may wait for a disk.
pub type Job<T> = Box<dyn FnOnce(&FileTable) -> Result<T> + Send>;

#[repr(C)]
pub struct OpenRequest {
    pub create: bool,
    pub directory: bool,
    pub exclusive: bool,
    pub truncate: bool,
    pub read: bool,
    pub write: bool,
    pub sync: bool,
}

/// The bridge takes over `fd`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct OpenFile {
    fd: RawFd,
    is_folder: bool,
    readable: bool,
    writable: bool,
    /// It is in a read-only preopen.
    read_only: bool,
}

impl OpenFile {
    pub fn into_descriptor(self, table: &FileTable) -> Descriptor {
        // SAFETY: it was handed over.
        let file = unsafe { std::fs::File::from_raw_fd(self.fd) };
        let permissions = if self.read_only { FsPerms::ReadOnly } else { FsPerms::ReadWrite };
        let mut mode = OpenMode::empty();
        mode.set(OpenMode::READ, self.readable);
        mode.set(OpenMode::WRITE, self.writable);
        let blocks_this_thread = !table.waits_elsewhere;
        if self.is_folder {
            Descriptor::Dir(Dir::new(file, permissions, mode, blocks_this_thread))
        } else {
            Descriptor::File(File::new(file, permissions, mode, blocks_this_thread))
        }
    }
}

/// What to make of a file's time.
#[repr(u8)]
#[derive(Clone, Copy, Default)]
pub enum TimeChange {
    #[default]
    Keep,
    Now,
    Set,
}

#[repr(C)]
#[derive(Default)]
pub struct NewTime {
    pub change: TimeChange,
    pub seconds: i64,
    pub nanoseconds: u32,
}

/// An errno, or zero.
#[repr(transparent)]
pub struct Errno(c_int);

impl Errno {
    pub fn check(self) -> Result<()> {
        Ok(self.into_result()?)
    }

    pub fn into_result(self) -> io::Result<()> {
        if self.0 == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(self.0)) }
    }
}

pub fn errno(number: c_int) -> wasmtime::Error {
    io::Error::from_raw_os_error(number).into()
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct FileTable {
    pub object: Object,
    /// Calls go to other threads, so that a slow file holds up only its guest.
    waits_elsewhere: bool,
    open: extern "C" fn(Object, Path, OpenRequest, &mut OpenFile) -> Errno,
    /// Opens what can only be asked for its status.
    inspect: extern "C" fn(Object, Path, &mut OpenFile) -> Errno,
    pub make_folder: extern "C" fn(Object, Path) -> Errno,
    pub remove_folder: extern "C" fn(Object, Path) -> Errno,
    pub remove_file: extern "C" fn(Object, Path) -> Errno,
    pub rename: extern "C" fn(Object, from: Path, to: Path) -> Errno,
    pub link: extern "C" fn(Object, from: Path, to: Path) -> Errno,
    pub symlink: extern "C" fn(Object, target: Text, Path) -> Errno,
    read_link: extern "C" fn(Object, Path, target: Sink<Text>) -> Errno,
    pub set_times_at: extern "C" fn(Object, Path, accessed: NewTime, modified: NewTime) -> Errno,
    set_times: extern "C" fn(Object, RawFd, read_only: bool, accessed: NewTime, modified: NewTime) -> Errno,
    /// The guest has asked for its working directory.
    pub take_paths_literally: extern "C" fn(Object),
}

impl FileTable {
    pub async fn run<T: Send + 'static>(&'static self, job: Job<T>) -> Result<T> {
        if self.waits_elsewhere { wasmtime_wasi::runtime::spawn_blocking(|| job(self)).await } else { job(self) }
    }

    fn opened(&self, call: impl FnOnce(&mut OpenFile) -> Errno) -> Result<Descriptor> {
        let mut file = OpenFile { fd: -1, is_folder: false, readable: false, writable: false, read_only: true };
        call(&mut file).check().map(|()| file.into_descriptor(self))
    }

    pub fn open(&self, path: Path, request: OpenRequest) -> Result<Descriptor> {
        self.opened(|file| (self.open)(self.object, path, request, file))
    }

    pub fn inspect(&self, path: Path) -> Result<Descriptor> {
        self.opened(|file| (self.inspect)(self.object, path, file))
    }

    pub fn read_link(&self, path: Path) -> Result<String> {
        let mut target = Vec::new();
        let mut receive = |text: Text| target = text.bytes().to_vec();
        Sink::lend(&mut receive, |sink| (self.read_link)(self.object, path, sink)).check()?;
        String::from_utf8(target).map_err(|_| errno(libc::EILSEQ))
    }

    pub fn set_times(&self, descriptor: &Descriptor, accessed: NewTime, modified: NewTime) -> Result<()> {
        let (file, permissions) = match descriptor {
            Descriptor::File(file) => (&file.file, file.perms),
            Descriptor::Dir(folder) => (&folder.dir, folder.perms),
        };
        (self.set_times)(self.object, file.as_raw_fd(), permissions.write_not_permitted(), accessed, modified).check()
    }
}
