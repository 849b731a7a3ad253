//! The ZeroMQ socket, and the loop on it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::Error;
use crate::protocol::MAX_REQUEST_BYTES;
use crate::server::Server;

/// A longer frame is not received, and its connection is closed. Up to this length, one beyond
/// the limit of a request still gets its reply.
const MAX_FRAME_BYTES: usize = 16 * MAX_REQUEST_BYTES;
/// How often the loop looks whether it should stop.
const WAKE_MS: i32 = 100;
/// How long the last reply may take to leave.
const LINGER_MS: i32 = 1000;

/// A bound REP socket.
pub struct Socket {
    socket: zmq::Socket,
    endpoint: String,
}

impl Socket {
    /// Binds an address such as `tcp://127.0.0.1:5555`. The port `*` stands for a free one.
    pub fn bind(address: &str) -> Result<Self, Error> {
        let bound = || {
            let socket = zmq::Context::new().socket(zmq::REP)?;
            socket.set_maxmsgsize(MAX_FRAME_BYTES as i64)?;
            socket.set_rcvtimeo(WAKE_MS)?;
            socket.set_linger(LINGER_MS)?;
            socket.set_ipv6(address.contains('['))?;
            // The simulator dials `localhost`, but ZeroMQ binds no names.
            socket.bind(&address.replace("//localhost:", "//127.0.0.1:"))?;
            let endpoint = socket.get_last_endpoint()?.unwrap_or_else(|_| address.to_owned());
            Ok(Self { socket, endpoint })
        };
        // libzmq would cut a larger number to 16 bits.
        let has_port = |(_, port): (&str, &str)| port == "*" || port.parse::<u16>().is_ok();
        if !(address.starts_with("tcp://") && address.rsplit_once(':').is_some_and(has_port)) {
            return Err(Error::bad_input(address, "an address looks like tcp://127.0.0.1:5555"));
        }
        bound().map_err(|error| match error {
            zmq::Error::EADDRINUSE => {
                Error::machine(address, "another program listens here; choose a port with --bind")
            }
            other => Error::bad_input(
                address,
                format!("{other}; an address looks like tcp://127.0.0.1:5555"),
            ),
        })
    }

    /// The address that clients dial, with the port that was chosen.
    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// Answers requests until one says `exit`, or until `is_stopped`.
    pub fn serve(&self, server: &mut Server, is_stopped: impl Fn() -> bool) -> Result<(), Error> {
        let failed = |error| Error::machine(&self.endpoint, error);
        while !server.is_done() && !is_stopped() {
            let frame = match self.socket.recv_msg(0) {
                Err(zmq::Error::EAGAIN | zmq::Error::EINTR) => continue,
                received => received.map_err(failed)?,
            };
            let reply = if frame.get_more() {
                while uninterrupted(|| self.socket.recv_msg(0)).map_err(failed)?.get_more() {}
                server.refuse("a request is one frame")
            } else {
                // Even a fault of ours must not leave the simulator waiting.
                let reply = catch_unwind(AssertUnwindSafe(|| server.reply(&frame)));
                reply.unwrap_or_else(|_| server.refuse("the server has a bug; see its log"))
            };
            uninterrupted(|| self.socket.send(reply.as_bytes(), 0)).map_err(failed)?;
        }
        Ok(())
    }
}

fn uninterrupted<T>(call: impl Fn() -> zmq::Result<T>) -> zmq::Result<T> {
    loop {
        match call() {
            Err(zmq::Error::EINTR) => {}
            other => return other,
        }
    }
}
