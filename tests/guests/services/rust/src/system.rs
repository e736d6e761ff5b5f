//! The clock, stdout and files of WASI 0.3.

use wasip3::filesystem::preopens;
use wasip3::filesystem::types::{DescriptorFlags, OpenFlags, PathFlags};
use wasip3::wit_stream;

pub async fn sleep(milliseconds: usize) {
    if milliseconds > 0 {
        wasip3::clocks::monotonic_clock::wait_for(milliseconds as u64 * 1_000_000).await;
    }
}

pub async fn print(text: String) {
    let (mut writer, reader) = wit_stream::new();
    let written = wasip3::cli::stdout::write_via_stream(reader);
    writer.write_all(text.into()).await;
    drop(writer);
    written.await.unwrap();
}

pub async fn append(path: &str, text: String) {
    let (folder, name) = preopens::get_directories().into_iter().find(|(_, name)| path.starts_with(name)).unwrap();
    let rest = path[name.len()..].trim_start_matches('/');
    let file =
        folder.open_at(PathFlags::empty(), rest.into(), OpenFlags::CREATE, DescriptorFlags::WRITE).await.unwrap();
    let (mut writer, reader) = wit_stream::new();
    let written = file.append_via_stream(reader);
    writer.write_all(text.into()).await;
    drop(writer);
    written.await.unwrap();
}
