//! Calls of wasi:filesystem, written as `call,path` or `call,path,path`, in each version of WASI. As in wasi-libc, a
//! relative path starts at the preopen `/`.

/// `$wait` is `await` in the version whose calls need it.
macro_rules! calls {
    ($wasi:ident $(, $wait:tt)?) => {
        use $wasi::filesystem::types::*;

        const FOLLOW: PathFlags = PathFlags::SYMLINK_FOLLOW;

        fn start(path: &str) -> (Descriptor, String) {
            let absolute = format!("/{}", path.trim_start_matches('/'));
            let mut around = $wasi::filesystem::preopens::get_directories().into_iter();
            let (folder, name) = around.find(|(_, name)| absolute.starts_with(name)).expect("a preopen");
            let rest = absolute[name.len()..].trim_start_matches('/');
            (folder, if rest.is_empty() { "." } else { rest }.into())
        }

        pub async fn perform(request: &str) -> String {
            call(request).await.unwrap_or_else(|error| format!("error: {error:?}"))
        }

        async fn call(request: &str) -> Result<String, ErrorCode> {
            let words: Vec<_> = request.split(',').collect();
            let ((folder, path), (other_folder, other)) = (start(words[1]), start(words[words.len() - 1]));
            let (path, other, now) = (path.as_str(), other.as_str(), NewTimestamp::Now);
            let open = |how, access| folder.open_at(FOLLOW, path.into(), how, access);
            let open_to_read = || open(OpenFlags::empty(), DescriptorFlags::READ);
            match words[0] {
                "read" => return read(open_to_read()$(.$wait)??).await,
                "list" => return Ok(count(open_to_read()$(.$wait)??).await?.to_string()),
                "size" => return Ok(folder.stat_at(FOLLOW, path.into())$(.$wait)??.size.to_string()),
                "readlink" => return folder.readlink_at(path.into())$(.$wait)?,
                "same" => {
                    let by_path = other_folder.metadata_hash_at(FOLLOW, other.into())$(.$wait)??;
                    let when_open = open_to_read()$(.$wait)??.metadata_hash()$(.$wait)??;
                    return Ok((by_path.lower == when_open.lower).to_string());
                }
                "write" => write(open(OpenFlags::CREATE, DescriptorFlags::WRITE)$(.$wait)??).await?,
                "truncate" => drop(open(OpenFlags::TRUNCATE, DescriptorFlags::WRITE)$(.$wait)??),
                "mkdir" => folder.create_directory_at(path.into())$(.$wait)??,
                "rmdir" => folder.remove_directory_at(path.into())$(.$wait)??,
                "unlink" => folder.unlink_file_at(path.into())$(.$wait)??,
                "rename" => folder.rename_at(path.into(), &other_folder, other.into())$(.$wait)??,
                "link" => folder.link_at(PathFlags::empty(), path.into(), &other_folder, other.into())$(.$wait)??,
                "symlink" => other_folder.symlink_at(words[1].into(), other.into())$(.$wait)??,
                "touch" => folder.set_times_at(FOLLOW, path.into(), now, now)$(.$wait)??,
                "touch-open" => open_to_read()$(.$wait)??.set_times(now, now)$(.$wait)??,
                name => panic!("no call {name}"),
            }
            Ok("done".into())
        }
    };
}

pub mod p2 {
    calls!(wasip2);

    async fn read(file: Descriptor) -> Result<String, ErrorCode> {
        Ok(crate::streams::read_all(&file.read_via_stream(0)?))
    }

    async fn write(file: Descriptor) -> Result<(), ErrorCode> {
        file.write_via_stream(0)?.blocking_write_and_flush(b"written").map_err(|error| match error {
            wasip2::io::streams::StreamError::LastOperationFailed(error) => filesystem_error_code(&error).unwrap(),
            wasip2::io::streams::StreamError::Closed => ErrorCode::Pipe,
        })
    }

    async fn count(folder: Descriptor) -> Result<usize, ErrorCode> {
        let entries = folder.read_directory()?;
        Ok(std::iter::from_fn(|| entries.read_directory_entry().unwrap()).count())
    }
}

pub mod p3 {
    calls!(wasip3, await);

    async fn read(file: Descriptor) -> Result<String, ErrorCode> {
        let (bytes, ending) = file.read_via_stream(0);
        let bytes = bytes.collect().await;
        ending.await.map(|()| String::from_utf8_lossy(&bytes).into())
    }

    async fn write(file: Descriptor) -> Result<(), ErrorCode> {
        let (mut writer, reader) = wasip3::wit_stream::new();
        let ending = file.write_via_stream(reader, 0);
        writer.write_all(b"written".into()).await;
        drop(writer);
        ending.await
    }

    async fn count(folder: Descriptor) -> Result<usize, ErrorCode> {
        let (entries, ending) = folder.read_directory();
        let entries = entries.collect().await;
        ending.await.map(|()| entries.len())
    }
}
