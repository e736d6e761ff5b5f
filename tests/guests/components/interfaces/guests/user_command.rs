//! A command that performs each argument, and prints a line for it.

struct User;
wasip2::cli::command::export!(User);

impl wasip2::exports::cli::run::Guest for User {
    fn run() -> Result<(), ()> {
        for request in &wasip2::cli::environment::get_arguments()[1..] {
            guests::actions::print(&(interfaces::perform(request) + "\n"));
        }
        Ok(())
    }
}
