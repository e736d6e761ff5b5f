//! A WASI 0.2 command. Its arguments are pairs of an action and its argument, and it prints a line for each.

use guests::actions::{perform, print};

struct Command;
wasip2::cli::command::export!(Command);

impl wasip2::exports::cli::run::Guest for Command {
    fn run() -> Result<(), ()> {
        for pair in wasip2::cli::environment::get_arguments()[1..].chunks(2) {
            if pair[0] == "fail" {
                return Err(());
            }
            print(&(perform(&pair[0], pair.get(1).map_or("", String::as_str)) + "\n"));
        }
        Ok(())
    }
}
