//! Noticing a process that has stopped answering, which the others would wait for without end.
//!
//! A thread of each process sends datagrams to the first, which sends them back. They go on however
//! long a process is busy, and end when it is stopped or its node hangs.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::mpsc::{self, RecvTimeoutError, Sender, TryRecvError};
use std::time::{Duration, Instant};

use smart_core::Error;

use super::sockets::{Offer, Token};

const BEAT: Duration = Duration::from_millis(250);
/// Silence is reported after this long, or after half of the patience.
const NOTICE: Duration = Duration::from_secs(30);
/// A process whose first datagrams are not answered within this time goes unwatched.
const GREETING: Duration = Duration::from_secs(3);
/// The time that all leave to the one that is to tell, so that it alone does.
const DEFERENCE: Duration = Duration::from_secs(5);
const DATAGRAM: usize = size_of::<Token>() + size_of::<u64>();

/// What a process has to say of another. Any process may raise one, not only the first.
pub enum Alarm {
    /// It is being waited for.
    Waiting(String),
    /// It is given up, or a GPU is, and all processes are about to end.
    Lost(Error),
}

/// How the processes watch each other.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    pub(super) patience: Duration,
    pub(super) alarm: &'static (dyn Fn(Alarm) + Send + Sync),
    /// Whether this process would tell of the first one's silence, or is the first.
    pub(super) speaks: bool,
}

/// Its thread ends when it is dropped.
pub(super) struct Watching(#[expect(dead_code, reason = "it is there to be dropped")] Sender<()>);

impl Watch {
    /// Watches the time until the processes have found each other, in which none can be named.
    pub(super) fn start_up(self) -> Watching {
        let (watching, ended) = mpsc::channel();
        std::thread::spawn(move || {
            let mut silence = Duration::ZERO;
            while ended.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
                if self.judge(&mut silence, BEAT, || "a process that is starting".to_owned()) {
                    std::process::exit(1);
                }
            }
        });
        Watching(watching)
    }

    /// Adds to the silence of the one that `name` names, and says whether it is given up.
    fn judge(self, silence: &mut Duration, more: Duration, name: impl Fn() -> String) -> bool {
        let notice = NOTICE.min(self.patience / 2);
        let was_noticed = *silence >= notice;
        *silence += more;
        let patience = self.patience.as_secs_f64();
        if self.speaks && !was_noticed && *silence >= notice {
            let (name, seconds) = (name(), notice.as_secs_f64());
            (self.alarm)(Alarm::Waiting(format!(
                "waiting for {name}, which has not answered for {seconds} s; it has {patience} s"
            )));
        }
        let is_lost =
            *silence >= self.patience + if self.speaks { Duration::ZERO } else { DEFERENCE };
        if is_lost {
            (self.alarm)(Alarm::Lost(Error::machine(format!(
                "{} has not answered for {patience} s (dataflow.timeout_seconds); giving up",
                name()
            ))));
        }
        is_lost
    }
}

/// One process's end of the heartbeat.
pub(super) struct Heartbeat {
    socket: UdpSocket,
    token: Token,
    index: usize,
    /// Where the first process listens; none on that one.
    first: Option<SocketAddr>,
    /// By process, its silence. One that has never been heard is not watched.
    silences: BTreeMap<usize, Duration>,
}

impl Heartbeat {
    /// Every process must call it. All but the first wait for an echo.
    pub(super) fn connect(
        hosts: &[String],
        index: usize,
        address: Option<IpAddr>,
        exchange: impl FnOnce(&Option<Offer>) -> Vec<Option<Offer>>,
    ) -> io::Result<Self> {
        let bound = UdpSocket::bind((Offer::listening_address(hosts, address), 0))
            .and_then(|socket| Ok((Offer::new(address, socket.local_addr()?.port())?, socket)));
        let offers = exchange(&bound.as_ref().ok().map(|(offer, _)| offer.clone()));
        let (_, socket) = bound?;
        let offer = offers[0].as_ref().ok_or(io::ErrorKind::NotConnected)?;
        socket.set_read_timeout(Some(BEAT))?;

        let mut heartbeat =
            Self { socket, token: offer.token, index, first: None, silences: BTreeMap::new() };
        if index > 0 {
            let mut found = (offer.host(hosts, 0, index), offer.port).to_socket_addrs()?;
            heartbeat.first = Some(found.find(SocketAddr::is_ipv4).ok_or(io::ErrorKind::NotFound)?);
            let deadline = Instant::now() + GREETING;
            while heartbeat.silences.is_empty() {
                if Instant::now() > deadline {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                heartbeat.send();
                heartbeat.receive();
            }
        }
        Ok(heartbeat)
    }

    /// Beats until the result is dropped. `give_up` must end every process.
    pub(super) fn watch(mut self, watch: Watch, names: Vec<String>, give_up: fn()) -> Watching {
        let (watching, ended) = mpsc::channel();
        std::thread::spawn(move || {
            while ended.try_recv() == Err(TryRecvError::Empty) {
                let clock = Instant::now();
                self.send();
                while clock.elapsed() < BEAT {
                    self.receive();
                }
                // The time for which this process was itself suspended is nobody's silence.
                let passed = clock.elapsed().min(3 * BEAT);
                for (&other, silence) in &mut self.silences {
                    let name = || names.get(other).cloned().unwrap_or_default();
                    if watch.judge(silence, passed, name) {
                        return give_up();
                    }
                }
            }
        });
        Watching(watching)
    }

    fn datagram(&self) -> Vec<u8> {
        [&self.token[..], &(self.index as u64).to_le_bytes()].concat()
    }

    /// A datagram that cannot be sent is one more that is lost.
    fn send(&self) {
        if let Some(first) = self.first {
            let _ = self.socket.send_to(&self.datagram(), first);
        }
    }

    fn receive(&mut self) {
        let mut datagram = [0; DATAGRAM];
        let Ok((DATAGRAM, sender)) = self.socket.recv_from(&mut datagram) else { return };
        let Some(index) = datagram.strip_prefix(&self.token).and_then(|rest| rest.try_into().ok())
        else {
            return;
        };
        self.silences.insert(u64::from_le_bytes(index) as usize, Duration::ZERO);
        if self.first.is_none() {
            let _ = self.socket.send_to(&self.datagram(), sender);
        }
    }
}
