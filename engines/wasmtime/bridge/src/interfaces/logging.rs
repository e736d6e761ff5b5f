//! wasi:logging. A line goes the way of the guest's own output, so a reader that stalls holds up only those who write.

use crate::ffi::Sink;
use crate::guest::LogStart;
use crate::host::Host;
use crate::output::Output;
use tokio::io::AsyncWriteExt;
use wasmtime::Result;
use wasmtime::component::{ComponentType, Lift, Linker};

#[derive(ComponentType, Lift, Clone, Copy)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "guests make these")]
enum Severity {
    #[component(name = "trace")]
    Trace,
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Error,
    #[component(name = "critical")]
    Critical,
}

pub fn add_to(linker: &mut Linker<Host>) -> Result<()> {
    for name in ["wasi:logging/logging", "wasi:logging/logging@0.1.0-draft"] {
        linker.instance(name)?.func_wrap_async(
            "log",
            |store, (level, context, mut line): (Severity, String, String)| {
                let mut output = Output::stderr();
                let mut begin = |start: LogStart| {
                    line.insert_str(0, &start.prefix.text());
                    if start.to_stdout {
                        output = Output::stdout();
                    }
                };
                Sink::lend(&mut begin, |sink| {
                    (store.data().guest.start_log)(level as u8, context.as_str().into(), sink)
                });
                line.push('\n');
                Box::new(async move {
                    // The interface has no way to tell of a log that has lost its reader.
                    _ = output.write_all(line.as_bytes()).await;
                    Ok(())
                })
            },
        )?;
    }
    Ok(())
}
