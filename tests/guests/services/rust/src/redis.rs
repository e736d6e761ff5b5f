//! One command of Redis. The `redis` crate needs the standard library's sockets, which this target lacks.

use std::net::SocketAddrV4;
use std::sync::Mutex;
use wasip3::sockets::types::{ErrorCode, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress, TcpSocket};
use wasip3::wit_bindgen::{FutureReader, StreamReader, StreamResult, StreamWriter};

struct Connection {
    commands: StreamWriter<u8>,
    replies: StreamReader<u8>,
    _endings: [FutureReader<Result<(), ErrorCode>>; 2],
    _socket: TcpSocket,
}

static IDLE: Mutex<Option<Connection>> = Mutex::new(None);

async fn connect() -> Result<Connection, ErrorCode> {
    let (_, address) =
        wasip3::cli::environment::get_environment().into_iter().find(|(name, _)| name == "REDIS").unwrap();
    let address: SocketAddrV4 = address.parse().unwrap();
    let address = Ipv4SocketAddress { port: address.port(), address: address.ip().octets().into() };
    let socket = TcpSocket::create(IpAddressFamily::Ipv4)?;
    socket.connect(IpSocketAddress::Ipv4(address)).await?;
    let (commands, sent) = wasip3::wit_stream::new();
    let (replies, received) = socket.receive();
    Ok(Connection { commands, replies, _endings: [socket.send(sent), received], _socket: socket })
}

pub async fn increment(key: &str) -> Result<String, ErrorCode> {
    let idle = IDLE.lock().unwrap().take();
    let mut connection = match idle {
        Some(connection) => connection,
        None => connect().await?,
    };
    connection.commands.write_all(format!("*2\r\n$4\r\nINCR\r\n${}\r\n{key}\r\n", key.len()).into()).await;
    let mut reply = Vec::new();
    while !reply.ends_with(b"\r\n") {
        let (status, piece) = connection.replies.read(Vec::with_capacity(64)).await;
        if status == StreamResult::Dropped {
            return Err(ErrorCode::ConnectionReset);
        }
        reply.extend(piece);
    }
    *IDLE.lock().unwrap() = Some(connection);
    Ok(String::from_utf8_lossy(&reply[1..reply.len() - 2]).into())
}
