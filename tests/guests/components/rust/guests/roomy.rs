//! A handler that starts with far more memory than its container has. It performs `/action?number,number,...`.

use std::hint::black_box;
use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{DescriptorFlags, OpenFlags, PathFlags};
use wasip2::http::types::{IncomingRequest, ResponseOutparam};

static mut ROOM: [u8; 400 << 20] = [0; _];

struct Roomy;
wasip2::http::proxy::export!(Roomy);

impl wasip2::exports::http::incoming_handler::Guest for Roomy {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        let target = request.path_with_query().unwrap();
        let (action, numbers) = target[1..].split_once('?').unwrap();
        let numbers: Vec<usize> = numbers.split(',').map(|number| number.parse().unwrap()).collect();
        let room = black_box(&raw mut ROOM).cast::<u8>();
        // SAFETY: there is one thread, and what is out of bounds is meant to trap.
        let answer = unsafe {
            let start = |size| std::slice::from_raw_parts_mut(room, size);
            match (action, &numbers[..]) {
                ("fill", &[to, size]) => {
                    room.wrapping_add(to).write_bytes(7, size);
                    Vec::new()
                }
                ("copy", &[to, from, size]) => {
                    room.wrapping_add(to).copy_from(room.wrapping_add(from), size);
                    Vec::new()
                }
                // Answers with a pattern after a copy within it, and then a fill.
                ("edit", &[whole, to, from, size, filled]) => {
                    start(whole).iter_mut().zip((0..251).cycle()).for_each(|(byte, value)| *byte = value);
                    room.add(to).copy_from(room.add(from), size);
                    room.add(1).write_bytes(255, filled);
                    start(whole).to_vec()
                }
                ("write", &[size]) => write(start(size)).to_string().into(),
                ("random", &[size]) => wasip2::random::random::get_random_bytes(size as u64).len().to_string().into(),
                _ => panic!("no such action"),
            }
        };
        guests::respond(out, &answer);
    }
}

/// The host copies what it is given in one call.
fn write(bytes: &[u8]) -> u64 {
    let (root, _) = preopens::get_directories().remove(0);
    let file = root.open_at(PathFlags::empty(), "written", OpenFlags::CREATE, DescriptorFlags::WRITE).unwrap();
    file.write(bytes, 0).unwrap()
}
