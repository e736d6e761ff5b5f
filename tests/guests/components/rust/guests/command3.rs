//! A WASI 0.3 command that prints its arguments, and fails if one is `fail`. After `exit` it exits with 7.

struct Command;
wasip3::cli::command::export!(Command);

impl wasip3::exports::cli::run::Guest for Command {
    async fn run() -> Result<(), ()> {
        let arguments = wasip3::cli::environment::get_arguments();
        let (mut writer, reader) = wasip3::wit_stream::new();
        let written = wasip3::cli::stdout::write_via_stream(reader);
        writer.write_all(arguments[1..].join(" ").into()).await;
        drop(writer);
        written.await.unwrap();
        if arguments.iter().any(|argument| argument == "exit") {
            wasip3::cli::exit::exit_with_code(7);
        }
        if arguments.iter().any(|argument| argument == "fail") { Err(()) } else { Ok(()) }
    }
}
