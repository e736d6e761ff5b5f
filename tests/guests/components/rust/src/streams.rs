//! The streams of WASI 0.2.

use wasip2::io::streams::{InputStream, OutputStream, StreamError};

pub fn read_all(stream: &InputStream) -> String {
    let mut bytes = Vec::new();
    while let Ok(piece) = stream.blocking_read(1 << 16) {
        bytes.extend(piece);
    }
    String::from_utf8_lossy(&bytes).into()
}

/// Writes in pieces as large as the host permits.
pub fn write_all(stream: &OutputStream, mut bytes: &[u8]) -> Result<(), StreamError> {
    while !bytes.is_empty() {
        let permitted = stream.check_write()? as usize;
        if permitted == 0 {
            stream.subscribe().block();
            continue;
        }
        let (piece, rest) = bytes.split_at(permitted.min(bytes.len()));
        stream.write(piece)?;
        bytes = rest;
    }
    Ok(())
}
