//! Where the server listens, and the loop that answers.
//!
//! Each connection has a thread, which hands its requests to the one that has the [`Server`].

use std::collections::BTreeSet;
use std::fs::Permissions;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use smart_core::Error;
use tempfile::TempDir;

use crate::admission::Admission;
use crate::caller::Caller;
use crate::connection::Connection;
use crate::protocol::{MAX_REQUEST_BYTES, Reply};
use crate::server::{LOGGED_FAILURES, Server};

const EXAMPLE: &str = "an address looks like tcp://127.0.0.1:5555";
/// A longer frame is not received, and its connection is closed. Up to this length, one beyond
/// the limit of a request still gets its reply.
const MAX_FRAME_BYTES: usize = 16 * MAX_REQUEST_BYTES;
/// How often the loop looks whether it should stop.
const WAKE: Duration = Duration::from_millis(20);
/// How long the last reply may take to leave.
const LINGER: Duration = Duration::from_secs(1);
/// A caller who is not admitted is told so, since a simulator would wait for ever. These bound what
/// that may cost: how many at once, how long each read, and how much of a request.
const MAX_STRANGERS: usize = 16;
const STRANGER_PATIENCE: Duration = Duration::from_secs(2);
const STRANGER_BYTES: usize = 64 << 10;
/// A socket's path has at most 107 bytes, which leaves this much for the folder of temporary files.
const MAX_TEMPORARY_BYTES: usize = 64;

/// A socket that is bound.
pub struct Socket {
    listener: Listener,
    endpoint: String,
}

enum Listener {
    /// In a folder that no other account can enter.
    Private(UnixListener, #[expect(dead_code, reason = "dropping it removes the folder")] TempDir),
    Tcp(TcpListener, Admission),
}

/// A request that waits for its reply.
struct Call {
    frames: Vec<Bytes>,
    caller: Caller,
    reply: Sender<String>,
    /// It is disconnected once the reply has left.
    sent: Receiver<()>,
}

impl Socket {
    /// One that only this account can reach, and only on this machine.
    pub fn private() -> Result<Self, Error> {
        let mut parent = std::env::temp_dir();
        if parent.as_os_str().len() > MAX_TEMPORARY_BYTES || !parent.is_absolute() {
            parent = PathBuf::from("/tmp");
        }
        let bound = || {
            let mut builder = tempfile::Builder::new();
            builder.prefix("smart-serve-").permissions(Permissions::from_mode(0o700));
            let folder = builder.tempdir_in(&parent)?;
            let path = folder.path().join("socket");
            let listener = Listener::Private(UnixListener::bind(&path)?, folder);
            io::Result::Ok(Self { listener, endpoint: format!("ipc://{}", path.display()) })
        };
        bound().map_err(|error| Error::machine(error).at(parent.display()))
    }

    /// Binds an address such as `tcp://127.0.0.1:5555`. The port `*` stands for a free one.
    pub fn bind(address: &str, admission: Admission) -> Result<Self, Error> {
        let wanted = parse(address).ok_or_else(|| Error::bad_input(EXAMPLE).at(address))?;
        let listener = TcpListener::bind(wanted).map_err(|error| match error.kind() {
            io::ErrorKind::AddrInUse => Error::machine(
                "another program listens here. `smart serve -- COMMAND` needs no port, and --bind \
                 chooses another",
            )
            .at(address),
            _ => Error::bad_input(format!("{error}; {EXAMPLE}")).at(address),
        })?;
        let bound = listener.local_addr().map_err(|error| Error::machine(error).at(address))?;
        check_admits_itself(bound, &admission).map_err(|cause| {
            let advice = "`smart serve -- COMMAND` needs no port on one node";
            Error::machine(format!("callers cannot be told apart ({cause}); {advice}")).at(address)
        })?;
        Ok(Self {
            listener: Listener::Tcp(listener, admission),
            endpoint: format!("tcp://{bound}"),
        })
    }

    /// The address that clients dial, with the port that was chosen.
    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// Answers requests until the server `is_over`.
    pub fn serve(self, server: &mut Server, mut is_over: impl FnMut(&Server) -> bool) {
        let (sender, calls) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| self.listener.accept_all(&sender));
            let mut last_sent = None;
            while !is_over(server) {
                let Ok(Call { frames, caller, reply, sent }) = calls.recv_timeout(WAKE) else {
                    continue;
                };
                // The client may have hung up.
                let _ = reply.send(answer(server, &frames, caller));
                last_sent = Some(sent);
            }
            last_sent.map(|sent| sent.recv_timeout(LINGER));
            // This makes `accept` fail.
            let _ = rustix::net::shutdown(self.listener.as_fd(), rustix::net::Shutdown::Read);
        });
    }
}

fn parse(address: &str) -> Option<SocketAddr> {
    let (host, port) = address.strip_prefix("tcp://")?.rsplit_once(':')?;
    let host = if host == "*" { "0.0.0.0" } else { host.trim_matches(['[', ']']) };
    let port = if port == "*" { 0 } else { port.parse().ok()? };
    (host, port).to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6)
}

/// A kernel may lack the means to tell whose a socket is. Every simulator would then be refused.
fn check_admits_itself(bound: SocketAddr, admission: &Admission) -> Result<(), Error> {
    let call = || {
        let listener = TcpListener::bind((bound.ip(), 0))?;
        let client = TcpStream::connect(listener.local_addr()?)?;
        io::Result::Ok((listener.accept()?.0, client))
    };
    let (stream, _client) = call().map_err(Error::bad_input)?;
    admission.judge(&stream).map(drop)
}

fn answer(server: &mut Server, frames: &[Bytes], caller: Caller) -> String {
    let [frame] = frames else { return server.refuse("a request is one frame") };
    // Even a fault of ours must not leave the simulator waiting.
    let reply = catch_unwind(AssertUnwindSafe(|| server.reply(frame, caller)));
    reply.unwrap_or_else(|_| server.refuse("the server has a bug; see its log"))
}

impl Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Private(listener, _) => listener.as_fd(),
            Self::Tcp(listener, _) => listener.as_fd(),
        }
    }

    /// Takes connections until it is shut down.
    fn accept_all(&self, calls: &Sender<Call>) {
        let mut strangers = Strangers::default();
        loop {
            match self.accept(calls, &mut strangers) {
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                // Files or threads have run out. A client dials again by itself.
                Err(_) => thread::sleep(WAKE),
                Ok(()) => {}
            }
        }
    }

    fn accept(&self, calls: &Sender<Call>, strangers: &mut Strangers) -> io::Result<()> {
        match self {
            Self::Private(listener, _) => {
                let (stream, _) = listener.accept()?;
                let peer = rustix::net::sockopt::socket_peercred(&stream).ok();
                let id = peer.map(|peer| peer.pid.as_raw_pid().unsigned_abs());
                relay(stream, id.map_or(Caller::Unknown, Caller::Process), calls.clone())
            }
            Self::Tcp(listener, admission) => {
                let (stream, _) = listener.accept()?;
                stream.set_nodelay(true)?;
                match admission.judge(&stream) {
                    Ok(caller) => relay(stream, caller, calls.clone()),
                    Err(error) => strangers.turn_away(stream, error.cause),
                }
            }
        }
    }
}

/// Starts a thread that passes a connection's requests on, and their replies back.
fn relay(
    stream: impl Read + Write + Send + 'static,
    caller: Caller,
    calls: Sender<Call>,
) -> io::Result<()> {
    let converse = move || -> Option<()> {
        let mut connection = Connection::new(stream, MAX_FRAME_BYTES);
        loop {
            let frames = connection.receive().ok()?;
            let (reply, replied) = mpsc::channel();
            let (_sending, sent) = mpsc::channel();
            calls.send(Call { frames, caller, reply, sent }).ok()?;
            connection.reply(replied.recv().ok()?).ok()?;
        }
    };
    thread::Builder::new().spawn(converse).map(drop)
}

/// The callers who are not admitted. Nothing that they send reaches the server.
#[derive(Default)]
struct Strangers {
    /// Each thread that talks to one has a clone.
    talking: Arc<()>,
    logged: BTreeSet<String>,
}

impl Strangers {
    fn turn_away(&mut self, stream: TcpStream, cause: String) -> io::Result<()> {
        if self.logged.len() < LOGGED_FAILURES && self.logged.insert(cause.clone()) {
            log::warn!("a caller was refused: {cause}");
        }
        if Arc::strong_count(&self.talking) > MAX_STRANGERS {
            return Ok(());
        }
        stream.set_read_timeout(Some(STRANGER_PATIENCE))?;
        let talking = Arc::clone(&self.talking);
        let refuse = move || {
            let _talking = talking;
            let mut connection = Connection::new(stream, STRANGER_BYTES);
            connection.receive()?;
            connection.reply(Reply::failed(&cause).encode(0.0))
        };
        thread::Builder::new().spawn(refuse).map(drop)
    }
}
