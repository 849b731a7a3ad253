//! Who may call a server on a TCP port.
//!
//! The simulator's client has no password. So the kernel is asked whose socket a call from this
//! machine comes from, and a call from elsewhere is judged by its address.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::process::Command;

use ipnet::IpNet;
use netlink_packet_core::{NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::SockDiagMessage;
use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP, TCP_ESTABLISHED};
use netlink_packet_sock_diag::inet::{
    ExtensionFlags, InetRequest, InetResponseHeader, SocketId, StateFlags,
};
use netlink_sys::protocols::NETLINK_SOCK_DIAG;
use smart_core::Error;

use crate::caller::Caller;

const NODE_LIST: &str = "SLURM_JOB_NODELIST";

/// The server's own account on its own machine, and anyone on some other machines.
#[derive(Clone, Debug, Default)]
pub struct Admission {
    others: Vec<IpNet>,
}

impl Admission {
    /// Admits the other nodes of the Slurm job, if there is one, and `hosts`: names, addresses and
    /// networks such as `10.1.0.0/16`.
    pub fn of_job_and(hosts: &[String]) -> Result<Self, Error> {
        let mut others = Vec::new();
        for host in hosts {
            match host.parse() {
                Ok(network) => others.push(network),
                Err(_) if addresses(host).is_empty() => {
                    return Err(Error::bad_input(format!("{host} has no address")).at("--allow"));
                }
                Err(_) => others.extend(addresses(host).into_iter().map(IpNet::from)),
            }
        }
        others.extend(addresses_of_job()?.into_iter().map(IpNet::from));
        Ok(Self { others })
    }

    /// This machine's address towards the other machines. None if none is admitted.
    pub fn own_address(&self) -> Result<Option<IpAddr>, Error> {
        // The first address of a network may be this machine's own.
        let mut hosts = self.others.iter().flat_map(|network| network.hosts().take(2));
        let Some(other) = hosts.find(|&address| !is_local(address)) else {
            // Nodes that are containers, or a Slurm for tests, may all have this one's address.
            return Ok(self.others.first().map(|_| [127, 0, 0, 1].into()));
        };
        // Connecting a UDP socket chooses the route, and sends nothing.
        let route = || {
            let socket = UdpSocket::bind(if other.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
            socket.connect((other, 1))?;
            socket.local_addr()
        };
        let own = route().map_err(|error| Error::machine(error).at(other))?;
        Ok(Some(own.ip()))
    }

    /// Who is calling, or why they may not.
    pub(crate) fn judge(&self, stream: &TcpStream) -> Result<Caller, Error> {
        let ends = stream.peer_addr().and_then(|peer| Ok((peer, stream.local_addr()?)));
        let (peer, own) = ends.map_err(Error::bad_input)?;
        let address = peer.ip().to_canonical();
        match socket_between(peer, own) {
            Ok(Some(socket)) if socket.uid == rustix::process::geteuid().as_raw() => {
                Ok(Caller::Socket(socket.inode))
            }
            Ok(Some(socket)) => {
                Err(Error::bad_input(format!("account {} is not the server's", socket.uid)))
            }
            Ok(None) if is_local(address) => {
                Err(Error::bad_input("the caller's account is unknown"))
            }
            Ok(None) if self.others.iter().any(|network| network.contains(&address)) => {
                Ok(Caller::Unknown)
            }
            Ok(None) => Err(Error::bad_input(format!(
                "{address} is no node of this job; --allow admits it"
            ))),
            Err(error) => {
                Err(Error::bad_input(format!("the kernel does not say whose a socket is: {error}")))
            }
        }
    }
}

fn is_local(address: IpAddr) -> bool {
    // Where the interfaces cannot be listed, nobody passes for a caller from elsewhere.
    let Ok(interfaces) = if_addrs::get_if_addrs() else { return true };
    address.is_loopback() || interfaces.iter().any(|interface| interface.ip() == address)
}

/// A host's addresses. Those of IPv4 come first, since the simulator's client dials no others.
fn addresses(host: &str) -> Vec<IpAddr> {
    let mut found =
        Vec::from_iter((host, 0).to_socket_addrs().into_iter().flatten().map(|at| at.ip()));
    found.sort_by_key(IpAddr::is_ipv6);
    found
}

/// The addresses of a Slurm job's nodes, if it has several.
fn addresses_of_job() -> Result<Vec<IpAddr>, Error> {
    let Some(list) = std::env::var(NODE_LIST).ok().filter(|list| !list.is_empty()) else {
        return Ok(Vec::new());
    };
    let nodes = hostlist_parser::parse(&list)
        .map_err(|_| Error::bad_input(format!("{list} is no list of nodes")).at(NODE_LIST))?;
    if nodes.len() < 2 {
        return Ok(Vec::new());
    }

    // A node's name need not be that of a host: Slurm keeps an address for each.
    let sinfo = Command::new("sinfo")
        .args(["--noheader", "--all", "--Node", "--format=%N %o", "--nodes", &list])
        .output();
    let table =
        sinfo.map(|done| String::from_utf8_lossy(&done.stdout).into_owned()).unwrap_or_default();
    let mut all = Vec::new();
    for node in &nodes {
        let host =
            table.lines().find_map(|line| line.strip_prefix(node.as_str())?.strip_prefix(' '));
        let found = addresses(host.map_or(node, str::trim));
        if found.is_empty() {
            return Err(Error::machine(format!("the node {node} has no address")).at(NODE_LIST));
        }
        all.extend(found);
    }
    Ok(all)
}

/// The open socket of this machine that is connected `from` one address `to` another.
fn socket_between(from: SocketAddr, to: SocketAddr) -> io::Result<Option<InetResponseHeader>> {
    let source_address = from.ip().to_canonical();
    let socket_id = SocketId {
        source_port: from.port(),
        destination_port: to.port(),
        source_address,
        destination_address: to.ip().to_canonical(),
        interface_id: 0,
        // This stands for any.
        cookie: [0xff; 8],
    };
    let query = SockDiagMessage::InetRequest(InetRequest {
        family: if source_address.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id,
    });
    let mut request = NetlinkMessage::new(NetlinkHeader::default(), query.into());
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);

    let kernel = netlink_sys::Socket::new(NETLINK_SOCK_DIAG)?;
    kernel.send(&bytes, 0)?;
    let (answer, _) = kernel.recv_from_full()?;
    match NetlinkMessage::deserialize(&answer).map_err(io::Error::other)?.payload {
        // For the lack of a connection, the kernel answers with a socket that listens on that port.
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) => {
            Ok(Some(found.header).filter(|socket| socket.state == TCP_ESTABLISHED))
        }
        NetlinkPayload::Error(error) if error.to_io().kind() != io::ErrorKind::NotFound => {
            Err(error.to_io())
        }
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn the_own_account_is_admitted_and_a_caller_that_has_hung_up_is_not() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (stream, _) = listener.accept().unwrap();
        // Admitting this machine's address must not admit its other accounts.
        let admission = Admission { others: vec!["127.0.0.0/8".parse().unwrap()] };
        assert!(matches!(admission.judge(&stream), Ok(Caller::Socket(1..))));
        drop(client);
        assert!(admission.judge(&stream).is_err());
    }
}
