//! Replaces the preopens, the working directory, and each function of wasi:filesystem that takes a path. Reading,
//! writing and listing stay Wasmtime's.

use super::versions::{P2, P3};
use crate::files::{NewTime, OpenRequest, Path, TimeChange, errno};
use crate::host::Host;
use std::io;
use wasmtime::component::{ComponentNamedList, Lift, Linker, LinkerInstance, Lower, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystem, WasiFilesystemView};

type Handle = Resource<Descriptor>;

fn path(host: &Host, folder: &Handle, text: &str, follow: bool) -> Result<Path> {
    Path::new(host.table.get(folder)?, text, follow)
}

/// For a call that makes, removes or reads the last name itself.
fn entry(host: &Host, folder: &Handle, text: &str) -> Result<Path> {
    path(host, folder, text, false)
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
        fn inspect(host: &mut Host, (folder, flags, text): Lookup) -> Result<Handle> {
            let file = host.guest.files.inspect(path(host, &folder, &text, follows(flags))?)?;
            Ok(host.table.push(file)?)
        }

        fn open_at(host: &mut Host, args: (Handle, PathFlags, String, OpenFlags, DescriptorFlags)) -> Result<Handle> {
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
            let file = host.guest.files.open(path(host, &folder, &text, follows(flags))?, request)?;
            Ok(host.table.push(file)?)
        }

        fn define_shared(types: &mut LinkerInstance<Host>) -> Result<()> {
            define(types, "[method]descriptor.open-at", open_at)?;
            define(types, "[method]descriptor.create-directory-at", |host, (folder, text): (Handle, String)| {
                (host.guest.files.make_folder)(host.guest.files.object, entry(host, &folder, &text)?).check()
            })?;
            define(types, "[method]descriptor.remove-directory-at", |host, (folder, text): (Handle, String)| {
                (host.guest.files.remove_folder)(host.guest.files.object, entry(host, &folder, &text)?).check()
            })?;
            define(types, "[method]descriptor.unlink-file-at", |host, (folder, text): (Handle, String)| {
                (host.guest.files.remove_file)(host.guest.files.object, entry(host, &folder, &text)?).check()
            })?;
            define(types, "[method]descriptor.readlink-at", |host, (folder, text): (Handle, String)| {
                host.guest.files.read_link(entry(host, &folder, &text)?)
            })?;
            define(
                types,
                "[method]descriptor.symlink-at",
                |host, (folder, target, text): (Handle, String, String)| {
                    let files = &host.guest.files;
                    (files.symlink)(files.object, target.as_str().into(), entry(host, &folder, &text)?).check()
                },
            )?;
            define(types, "[method]descriptor.rename-at", |host, args: (Handle, String, Handle, String)| {
                let (from, to) = (entry(host, &args.0, &args.1)?, entry(host, &args.2, &args.3)?);
                (host.guest.files.rename)(host.guest.files.object, from, to).check()
            })?;
            define(types, "[method]descriptor.link-at", |host, args: (Handle, PathFlags, String, Handle, String)| {
                let (from, to) = (path(host, &args.0, &args.2, follows(args.1))?, entry(host, &args.3, &args.4)?);
                (host.guest.files.link)(host.guest.files.object, from, to).check()
            })?;
            type Time = NewTimestamp;
            define(types, "[method]descriptor.set-times-at", |host, args: (Handle, PathFlags, String, Time, Time)| {
                let (files, file) = (&host.guest.files, path(host, &args.0, &args.2, follows(args.1))?);
                (files.set_times_at)(files.object, file, new_time(args.3)?, new_time(args.4)?).check()
            })?;
            define(types, "[method]descriptor.set-times", |host, (file, accessed, modified): (Handle, Time, Time)| {
                host.guest.files.set_times(host.table.get(&file)?, new_time(accessed)?, new_time(modified)?)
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

    fn define<P, R>(types: &mut LinkerInstance<Host>, name: &str, call: fn(&mut Host, P) -> Result<R>) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: Lower + 'static,
    {
        types.func_wrap(name, move |mut store, args| answer(call(store.data_mut(), args)))
    }

    macro_rules! define_by_descriptor {
        ($types:ident, $name:literal, $own:ident) => {
            $types.func_wrap_async($name, |mut store, args: Lookup| {
                Box::new(async move {
                    let host = store.data_mut();
                    let file = match inspect(host, args) {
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

    fn define<P, R>(types: &mut LinkerInstance<Host>, name: &str, call: fn(&mut Host, P) -> Result<R>) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: Lower + 'static,
    {
        types.func_wrap_concurrent(name, move |store, args| {
            Box::pin(async move { store.with(|mut store| answer(call(store.get(), args))) })
        })
    }

    macro_rules! define_by_descriptor {
        ($types:ident, $name:literal, $own:ident) => {
            $types.func_wrap_concurrent($name, |store, args: Lookup| {
                Box::pin(async move {
                    let file = match store.with(|mut store| inspect(store.get(), args)) {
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
