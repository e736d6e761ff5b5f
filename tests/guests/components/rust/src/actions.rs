//! What a test can ask of a guest, as a command's arguments or as a request's `/action?argument`.

use crate::streams::{read_all, write_all};
use std::fmt::Debug;
use std::hint::black_box;
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::{Context, Poll, Waker};
use wasip2::cli::{environment, exit, stderr, stdin, stdout};
use wasip2::clocks::monotonic_clock;
use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, OpenFlags, PathFlags};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, OutgoingRequest, Scheme};
use wasip2::sockets::instance_network::instance_network;
use wasip2::sockets::network::{ErrorCode, IpAddress, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::{ip_name_lookup, tcp_create_socket, udp, udp_create_socket};

type Answer = Result<String, String>;

/// The answer, or `error: ` and WASI's error.
pub fn perform(action: &str, argument: &str) -> String {
    answer(action, argument).unwrap_or_else(|error| format!("error: {error}"))
}

fn answer(action: &str, argument: &str) -> Answer {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    match action {
        "" => Ok("hello".into()),
        "count" => Ok((CALLS.fetch_add(1, Ordering::Relaxed) + 1).to_string()),
        "args" => Ok(environment::get_arguments().join("|")),
        "env" => {
            let values = environment::get_environment().into_iter().filter(|(name, _)| name == argument);
            Ok(values.map(|(_, value)| value).collect::<Vec<_>>().join("|"))
        }
        "cwd" => environment::initial_cwd().ok_or("none".into()),
        "stdin" => Ok(read_all(&stdin::get_stdin())),
        "read" => Ok(read_all(&open(argument, false)?.read_via_stream(0).map_err(describe)?)),
        "write" => open(argument, true)?.write(b"written", 0).map(|size| size.to_string()).map_err(describe),
        "file" => match pin!(crate::files::p2::perform(argument)).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(answer) => Ok(answer),
            Poll::Pending => unreachable!("the calls of 0.2 block"),
        },
        "random" => Ok(wasip2::random::random::get_random_u64().to_string()),
        "recurse" => Ok(recurse(argument.parse().unwrap()).to_string()),
        "print" => {
            print(&format!("out {argument}\n"));
            write_all(&stderr::get_stderr(), format!("err {argument}\n").as_bytes()).map_err(describe)?;
            Ok("printed".into())
        }
        "sleep" => {
            print("sleeping\n");
            sleep(argument);
            Ok("slept".into())
        }
        "hold" => {
            let memory = black_box(vec![1_u8; argument.parse::<usize>().unwrap() << 20]);
            sleep("200");
            Ok((memory.len() >> 20).to_string())
        }
        "spin" => {
            print("spinning\n");
            loop {
                black_box(());
            }
        }
        "trap" => std::process::abort(),
        "exit" => {
            exit::exit(Err(()));
            unreachable!()
        }
        "resolve" => resolve(argument).map(|(a, b, c, d)| format!("{a}.{b}.{c}.{d}")),
        "tcp" => tcp(argument),
        "udp" => send_datagram(argument),
        "fetch" => fetch(argument),
        _ => Err(format!("no action {action}")),
    }
}

/// Its frames are on the engine's stack alone, since it takes no local's address.
#[inline(never)]
fn recurse(depth: u32) -> u32 {
    static mut DEEPEST: u32 = 0;
    let below = if depth == 0 { 0 } else { recurse(depth - 1) + 1 };
    // SAFETY: there is one thread. The store keeps the recursion from becoming a loop.
    unsafe { (&raw mut DEEPEST).write_volatile(below) };
    below
}

fn describe(error: impl Debug) -> String {
    format!("{error:?}")
}

pub fn print(text: &str) {
    write_all(&stdout::get_stdout(), text.as_bytes()).unwrap();
}

pub fn sleep(milliseconds: &str) {
    monotonic_clock::subscribe_duration(milliseconds.parse::<u64>().unwrap() * 1_000_000).block();
}

fn open(path: &str, write: bool) -> Result<Descriptor, String> {
    let mut preopens = preopens::get_directories().into_iter();
    let (folder, name) = preopens.find(|(_, name)| path.starts_with(name)).ok_or("no preopen")?;
    let (how, access) =
        if write { (OpenFlags::CREATE, DescriptorFlags::WRITE) } else { (OpenFlags::empty(), DescriptorFlags::READ) };
    folder.open_at(PathFlags::SYMLINK_FOLLOW, path[name.len()..].trim_start_matches('/'), how, access).map_err(describe)
}

fn resolve(name: &str) -> Result<(u8, u8, u8, u8), String> {
    let addresses = ip_name_lookup::resolve_addresses(&instance_network(), name).map_err(describe)?;
    loop {
        match addresses.resolve_next_address() {
            Ok(Some(IpAddress::Ipv4(address))) => return Ok(address),
            Ok(Some(IpAddress::Ipv6(_))) => {}
            Ok(None) => return Err("no address".into()),
            Err(ErrorCode::WouldBlock) => addresses.subscribe().block(),
            Err(error) => return Err(describe(error)),
        }
    }
}

/// A numeric host skips the resolver.
fn socket_address(target: &str) -> Result<IpSocketAddress, String> {
    let (host, port) = target.split_once(':').unwrap();
    let address = match host.parse::<std::net::Ipv4Addr>() {
        Ok(address) => address.octets().into(),
        Err(_) => resolve(host)?,
    };
    Ok(IpSocketAddress::Ipv4(Ipv4SocketAddress { port: port.parse().unwrap(), address }))
}

/// Speaks HTTP/1.0 on a socket, and answers with the body.
fn tcp(target: &str) -> Answer {
    let address = socket_address(target)?;
    let socket = tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4).map_err(describe)?;
    socket.start_connect(&instance_network(), address).map_err(describe)?;
    socket.subscribe().block();
    let (input, output) = socket.finish_connect().map_err(describe)?;
    output.blocking_write_and_flush(b"GET / HTTP/1.0\r\n\r\n").map_err(describe)?;
    Ok(read_all(&input).rsplit("\r\n\r\n").next().unwrap().into())
}

fn send_datagram(target: &str) -> Answer {
    let remote_address = Some(socket_address(target)?);
    let socket = udp_create_socket::create_udp_socket(IpAddressFamily::Ipv4).map_err(describe)?;
    socket.start_bind(&instance_network(), socket_address("127.0.0.1:0")?).map_err(describe)?;
    socket.finish_bind().map_err(describe)?;
    let (_input, output) = socket.stream(remote_address).map_err(describe)?;
    while output.check_send().map_err(describe)? == 0 {
        output.subscribe().block();
    }
    output.send(&[udp::OutgoingDatagram { data: b"ping".into(), remote_address }]).map_err(describe)?;
    Ok("sent".into())
}

fn fetch(url: &str) -> Answer {
    let (scheme, authority) = url.split_once("://").unwrap();
    let request = OutgoingRequest::new(Fields::new());
    request.set_scheme(Some(if scheme == "https" { &Scheme::Https } else { &Scheme::Http })).map_err(describe)?;
    request.set_authority(Some(authority)).map_err(describe)?;
    request.set_path_with_query(Some("/")).map_err(describe)?;
    let pending = outgoing_handler::handle(request, None).map_err(describe)?;
    pending.subscribe().block();
    let response = pending.get().unwrap().unwrap().map_err(describe)?;
    let body = response.consume().unwrap();
    Ok(read_all(&body.stream().unwrap()))
}
