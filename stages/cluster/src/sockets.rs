//! A TCP connection between every two processes, for the dataflow.
//!
//! The processes exchange their ports and a random token over MPI, so no host file is needed, and
//! a connection without the token is dropped.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpListener, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use smart_core::Error;

const PATIENCE: Duration = Duration::from_secs(20);
/// A stranger can hold the listener up for this long.
const GREETING: Duration = Duration::from_secs(2);

pub(super) type Token = [u8; 16];

/// Where a process listens. The first one's token is everybody's.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Offer {
    address: Option<IpAddr>,
    pub(super) port: u16,
    pub(super) token: Token,
}

impl Offer {
    pub(super) fn new(address: Option<IpAddr>, port: u16) -> io::Result<Self> {
        let mut token = Token::default();
        getrandom::fill(&mut token).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self { address, port, token })
    }

    /// A process's own `address`, or else the least that all on these hosts can reach.
    pub(super) fn listening_address(hosts: &[String], address: Option<IpAddr>) -> IpAddr {
        let is_one_node = hosts.iter().all(|host| *host == hosts[0]);
        address
            .unwrap_or(if is_one_node { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED }.into())
    }

    /// What the process `caller` calls the node of its `owner`.
    pub(super) fn host(&self, hosts: &[String], owner: usize, caller: usize) -> String {
        let name = if hosts[owner] == hosts[caller] { "127.0.0.1" } else { &hosts[owner] };
        self.address.map_or(name.to_owned(), |address| address.to_string())
    }
}

pub(super) fn unreachable(cause: impl std::fmt::Display) -> Error {
    Error::machine(format!("the processes cannot connect to each other: {cause}"))
}

/// This node's IPv4 address on an interface.
pub(super) fn address(interface: &str) -> Result<IpAddr, Error> {
    let mut all = if_addrs::get_if_addrs().map_err(unreachable)?;
    all.retain(|found| found.ip().is_ipv4());
    all.iter().find(|found| found.name == interface).map(if_addrs::Interface::ip).ok_or_else(|| {
        let names = Vec::from_iter(all.iter().map(|found| found.name.as_str())).join(", ");
        Error::bad_input(format!(
            "dataflow.interface is {interface}, but those with an IPv4 address here are {names}"
        ))
    })
}

/// By process, the connection to it; none to this one itself. Without an `address` of its own, a
/// process is reached by its node's name.
pub(super) fn connect(
    hosts: &[String],
    index: usize,
    address: Option<IpAddr>,
    exchange: impl FnOnce(&Offer) -> Vec<Offer>,
) -> io::Result<Vec<Option<TcpStream>>> {
    let listener = TcpListener::bind((Offer::listening_address(hosts, address), 0))?;
    let offers = exchange(&Offer::new(address, listener.local_addr()?.port())?);
    let token = offers[0].token;

    let mut sockets: Vec<Option<TcpStream>> = hosts.iter().map(|_| None).collect();
    for other in 0..index {
        let host = &offers[other].host(hosts, other, index);
        let named =
            |error: io::Error| io::Error::other(format!("{host}:{}: {error}", offers[other].port));
        sockets[other] = Some(dial(host, offers[other].port, token, index).map_err(named)?);
    }
    accept(&listener, token, &mut sockets[index + 1..], index + 1)?;
    sockets.iter().flatten().try_for_each(|socket| socket.set_nodelay(true))?;
    Ok(sockets)
}

fn dial(host: &str, port: u16, token: Token, index: usize) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::other("it has no IPv4 address"));
    for address in (host, port).to_socket_addrs()?.filter(|address| address.is_ipv4()) {
        result = result.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE / 2));
    }
    let mut socket = result?;
    socket.write_all(&[&token[..], &(index as u64).to_le_bytes()].concat())?;
    Ok(socket)
}

/// Fills `sockets` with the connections of the processes from `first` on.
fn accept(
    listener: &TcpListener,
    token: Token,
    sockets: &mut [Option<TcpStream>],
    first: usize,
) -> io::Result<()> {
    let greeted = |mut socket: &TcpStream| -> io::Result<Option<usize>> {
        let (mut given, mut index) = (Token::default(), [0; 8]);
        socket.set_nonblocking(false)?;
        socket.set_read_timeout(Some(GREETING))?;
        socket.read_exact(&mut given)?;
        socket.read_exact(&mut index)?;
        socket.set_read_timeout(None)?;
        Ok((u64::from_le_bytes(index) as usize).checked_sub(first).filter(|_| given == token))
    };
    listener.set_nonblocking(true)?;
    let deadline = Instant::now() + PATIENCE;
    while let Some(missing) = sockets.iter().position(Option::is_none) {
        match listener.accept() {
            Ok((socket, _)) => {
                if let Some(slot) =
                    greeted(&socket).ok().flatten().and_then(|at| sockets.get_mut(at))
                {
                    *slot = Some(socket);
                }
            }
            Err(_) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(1)),
            Err(_) => {
                return Err(io::Error::other(format!("process {} did not call", first + missing)));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_without_the_token_is_dropped() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let mut stranger = dial("127.0.0.1", port, [1; 16], 1).unwrap();
        let _silent = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        let member = dial("127.0.0.1", port, [7; 16], 1).unwrap();
        let mut sockets = [None];
        accept(&listener, [7; 16], &mut sockets, 1).unwrap();
        assert_eq!(sockets[0].as_ref().unwrap().peer_addr().unwrap(), member.local_addr().unwrap());
        assert_eq!(stranger.read(&mut [0]).unwrap(), 0);
    }
}
