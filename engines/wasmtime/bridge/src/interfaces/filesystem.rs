//! Replaces the preopens, the working directory, and each function of wasi:filesystem that takes a path. Reading,
//! writing and listing stay Wasmtime's.

use super::versions::{P2, P3};
use crate::files::{Job, NewTime, OpenRequest, OwnedPath, TimeChange, errno};
use crate::host::Host;
use std::io;
use wasmtime::component::{Accessor, ComponentNamedList, Lift, Linker, LinkerInstance, Lower, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystem, WasiFilesystemView};

type Handle = Resource<Descriptor>;

fn path(host: &Host, folder: &Handle, text: String, follow: bool) -> Result<OwnedPath> {
    OwnedPath::new(host.table.get(folder)?, text, follow)
}

/// For a call that makes, removes or reads the last name itself.
fn entry(host: &Host, folder: &Handle, text: String) -> Result<OwnedPath> {
    path(host, folder, text, false)
}

/// Takes what a call needs from the instance, so that the call can run without it.
type Prepare<P, T> = fn(&Host, P) -> Result<Job<T>>;

/// A job's result, and what its guest gets for it.
trait Outcome: Send + 'static {
    type Lowered: Lower + Send + Sync + 'static;
    fn give(self, host: &mut Host) -> Result<Self::Lowered>;
}

impl Outcome for Descriptor {
    type Lowered = Handle;
    fn give(self, host: &mut Host) -> Result<Handle> {
        Ok(host.table.push(self)?)
    }
}

impl Outcome for String {
    type Lowered = Self;
    fn give(self, _: &mut Host) -> Result<Self> {
        Ok(self)
    }
}

impl Outcome for () {
    type Lowered = Self;
    fn give(self, _: &mut Host) -> Result<Self> {
        Ok(())
    }
}

fn get_directories(mut store: StoreContextMut<Host>, (): ()) -> Result<(Vec<(Handle, String)>,)> {
    let host = store.data_mut();
    let lent = host.guest.preopens.iter().map(|(folder, name)| Ok((host.table.push(folder.clone())?, name.clone())));
    Ok((lent.collect::<Result<_>>()?,))
}

fn initial_cwd(store: StoreContextMut<Host>, (): ()) -> Result<(Option<String>,)> {
    let guest = store.data().guest;
    (guest.files.take_paths_literally)(guest.files.object);
    Ok((guest.cwd.clone(),))
}

/// What 0.2 and 0.3 spell alike, each in types of its own. The module supplies those types and `define`.
macro_rules! for_both_versions {
    () => {
        /// Wasmtime's own conversion makes `io` of the first five.
        fn error_code(error: &io::Error) -> ErrorCode {
            match error.raw_os_error() {
                Some(libc::EROFS) => ErrorCode::ReadOnly,
                Some(libc::EXDEV) => ErrorCode::CrossDevice,
                Some(libc::EDQUOT) => ErrorCode::Quota,
                Some(libc::ETXTBSY) => ErrorCode::TextFileBusy,
                Some(libc::ENXIO) => ErrorCode::NoSuchDevice,
                _ => error.into(),
            }
        }

        /// The system's errors go to the guest. Any other is a trap.
        fn answer<T>(result: Result<T>) -> Result<(Result<T, ErrorCode>,)> {
            match result {
                Ok(value) => Ok((Ok(value),)),
                Err(error) => Ok((Err(error_code(&error.downcast()?)),)),
            }
        }

        fn follows(flags: PathFlags) -> bool {
            flags.contains(PathFlags::SYMLINK_FOLLOW)
        }

        fn new_time(time: NewTimestamp) -> Result<NewTime> {
            Ok(match time {
                NewTimestamp::NoChange => NewTime::default(),
                NewTimestamp::Now => NewTime { change: TimeChange::Now, ..NewTime::default() },
                NewTimestamp::Timestamp(time) => NewTime {
                    change: TimeChange::Set,
                    seconds: i128::from(time.seconds).try_into().map_err(|_| errno(libc::EOVERFLOW))?,
                    nanoseconds: time.nanoseconds,
                },
            })
        }

        type Lookup = (Handle, PathFlags, String);

        /// A descriptor for Wasmtime to describe, so that a file has the same status by its path and when it is open.
        fn inspect(host: &Host, (folder, flags, text): Lookup) -> Result<Job<Descriptor>> {
            let file = path(host, &folder, text, follows(flags))?;
            Ok(Box::new(move |files| files.inspect(file.lend())))
        }

        fn open_at(
            host: &Host,
            args: (Handle, PathFlags, String, OpenFlags, DescriptorFlags),
        ) -> Result<Job<Descriptor>> {
            let (folder, flags, text, how, access) = args;
            let synchronous = DescriptorFlags::FILE_INTEGRITY_SYNC
                | DescriptorFlags::DATA_INTEGRITY_SYNC
                | DescriptorFlags::REQUESTED_WRITE_SYNC;
            let request = OpenRequest {
                create: how.contains(OpenFlags::CREATE),
                directory: how.contains(OpenFlags::DIRECTORY),
                exclusive: how.contains(OpenFlags::EXCLUSIVE),
                truncate: how.contains(OpenFlags::TRUNCATE),
                read: access.contains(DescriptorFlags::READ),
                write: access.contains(DescriptorFlags::WRITE),
                sync: access.intersects(synchronous),
            };
            let file = path(host, &folder, text, follows(flags))?;
            Ok(Box::new(move |files| files.open(file.lend(), request)))
        }

        fn define_shared(types: &mut LinkerInstance<Host>) -> Result<()> {
            define(types, "[method]descriptor.open-at", open_at)?;
            define(types, "[method]descriptor.create-directory-at", |host, (folder, text): (Handle, String)| {
                let new = entry(host, &folder, text)?;
                Ok(Box::new(move |files| (files.make_folder)(files.object, new.lend()).check()))
            })?;
            define(types, "[method]descriptor.remove-directory-at", |host, (folder, text): (Handle, String)| {
                let old = entry(host, &folder, text)?;
                Ok(Box::new(move |files| (files.remove_folder)(files.object, old.lend()).check()))
            })?;
            define(types, "[method]descriptor.unlink-file-at", |host, (folder, text): (Handle, String)| {
                let old = entry(host, &folder, text)?;
                Ok(Box::new(move |files| (files.remove_file)(files.object, old.lend()).check()))
            })?;
            define(types, "[method]descriptor.readlink-at", |host, (folder, text): (Handle, String)| {
                let link = entry(host, &folder, text)?;
                Ok(Box::new(move |files| files.read_link(link.lend())))
            })?;
            define(types, "[method]descriptor.symlink-at", |host, args: (Handle, String, String)| {
                let (target, new) = (args.1, entry(host, &args.0, args.2)?);
                Ok(Box::new(move |files| (files.symlink)(files.object, target.as_str().into(), new.lend()).check()))
            })?;
            define(types, "[method]descriptor.rename-at", |host, args: (Handle, String, Handle, String)| {
                let (from, to) = (entry(host, &args.0, args.1)?, entry(host, &args.2, args.3)?);
                Ok(Box::new(move |files| (files.rename)(files.object, from.lend(), to.lend()).check()))
            })?;
            define(types, "[method]descriptor.link-at", |host, args: (Handle, PathFlags, String, Handle, String)| {
                let (from, to) = (path(host, &args.0, args.2, follows(args.1))?, entry(host, &args.3, args.4)?);
                Ok(Box::new(move |files| (files.link)(files.object, from.lend(), to.lend()).check()))
            })?;
            type Time = NewTimestamp;
            define(types, "[method]descriptor.set-times-at", |host, args: (Handle, PathFlags, String, Time, Time)| {
                let file = path(host, &args.0, args.2, follows(args.1))?;
                let (accessed, modified) = (new_time(args.3)?, new_time(args.4)?);
                Ok(Box::new(move |files| (files.set_times_at)(files.object, file.lend(), accessed, modified).check()))
            })?;
            define(types, "[method]descriptor.set-times", |host, args: (Handle, Time, Time)| {
                let (file, accessed, modified) =
                    (host.table.get(&args.0)?.clone(), new_time(args.1)?, new_time(args.2)?);
                Ok(Box::new(move |files| files.set_times(&file, accessed, modified)))
            })
        }
    };
}

pub mod p2 {
    use super::*;
    use wasmtime_wasi::p2::bindings::filesystem::types::{
        DescriptorFlags, ErrorCode, HostDescriptor, NewTimestamp, OpenFlags, PathFlags,
    };

    for_both_versions!();

    async fn call<P, T: Outcome>(host: &mut Host, prepare: Prepare<P, T>, args: P) -> Result<T::Lowered> {
        let (files, job) = (&host.guest.files, prepare(host, args)?);
        files.run(job).await?.give(host)
    }

    fn define<P, T>(types: &mut LinkerInstance<Host>, name: &str, prepare: Prepare<P, T>) -> Result<()>
    where
        P: ComponentNamedList + Lift + Send + 'static,
        T: Outcome,
    {
        types.func_wrap_async(name, move |mut store, args| {
            Box::new(async move { answer(call(store.data_mut(), prepare, args).await) })
        })
    }

    macro_rules! define_by_descriptor {
        ($types:ident, $name:literal, $own:ident) => {
            $types.func_wrap_async($name, |mut store, args: Lookup| {
                Box::new(async move {
                    let host = store.data_mut();
                    let file = match call(host, inspect, args).await {
                        Ok(file) => file,
                        Err(error) => return answer(Err(error)),
                    };
                    let result = host.filesystem().$own(Handle::new_borrow(file.rep())).await;
                    host.table.delete(file)?;
                    Ok((result.map(Ok).or_else(|error| error.downcast().map(Err))?,))
                })
            })
        };
    }

    pub fn add_to(linker: &mut Linker<Host>) -> Result<()> {
        linker.instance(&format!("wasi:filesystem/preopens@{P2}"))?.func_wrap("get-directories", get_directories)?;
        linker.instance(&format!("wasi:cli/environment@{P2}"))?.func_wrap("initial-cwd", initial_cwd)?;
        let mut types = linker.instance(&format!("wasi:filesystem/types@{P2}"))?;
        define_by_descriptor!(types, "[method]descriptor.stat-at", stat)?;
        define_by_descriptor!(types, "[method]descriptor.metadata-hash-at", metadata_hash)?;
        types.func_wrap("filesystem-error-code", |store, (error,): (Resource<wasmtime::Error>,)| {
            Ok((store.data().table.get(&error)?.downcast_ref().map(error_code),))
        })?;
        define_shared(&mut types)
    }
}

pub mod p3 {
    use super::*;
    use wasmtime_wasi::p3::bindings::filesystem::types::{
        DescriptorFlags, ErrorCode, HostDescriptorWithStore, NewTimestamp, OpenFlags, PathFlags,
    };

    for_both_versions!();

    async fn call<P, T: Outcome>(store: &Accessor<Host>, prepare: Prepare<P, T>, args: P) -> Result<T::Lowered> {
        let (guest, job) = store.with(|mut store| (store.get().guest, prepare(store.get(), args)));
        let outcome = guest.files.run(job?).await?;
        store.with(|mut store| outcome.give(store.get()))
    }

    fn define<P, T>(types: &mut LinkerInstance<Host>, name: &str, prepare: Prepare<P, T>) -> Result<()>
    where
        P: ComponentNamedList + Lift + Send + 'static,
        T: Outcome,
    {
        types.func_wrap_concurrent(name, move |store, args| {
            Box::pin(async move { answer(call(store, prepare, args).await) })
        })
    }

    macro_rules! define_by_descriptor {
        ($types:ident, $name:literal, $own:ident) => {
            $types.func_wrap_concurrent($name, |store, args: Lookup| {
                Box::pin(async move {
                    let file = match call(store, inspect, args).await {
                        Ok(file) => file,
                        Err(error) => return answer(Err(error)),
                    };
                    let own = store.with_getter::<WasiFilesystem>(Host::filesystem);
                    let result = WasiFilesystem::$own(&own, Handle::new_borrow(file.rep())).await;
                    store.with(|mut store| store.get().table.delete(file))?;
                    Ok((result.map(Ok).or_else(|error| error.downcast().map(Err))?,))
                })
            })
        };
    }

    pub fn add_to(linker: &mut Linker<Host>) -> Result<()> {
        linker.instance(&format!("wasi:filesystem/preopens@{P3}"))?.func_wrap("get-directories", get_directories)?;
        linker.instance(&format!("wasi:cli/environment@{P3}"))?.func_wrap("get-initial-cwd", initial_cwd)?;
        let mut types = linker.instance(&format!("wasi:filesystem/types@{P3}"))?;
        define_by_descriptor!(types, "[method]descriptor.stat-at", stat)?;
        define_by_descriptor!(types, "[method]descriptor.metadata-hash-at", metadata_hash)?;
        define_shared(&mut types)
    }
}
