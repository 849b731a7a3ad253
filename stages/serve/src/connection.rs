//! One client's connection, as the REP side of ZeroMQ's protocol.

use std::io::{self, Read, Write};

use bytes::Bytes;
use omq_proto::proto::{Connection as Codec, ConnectionConfig, Role};
use omq_proto::{Message, SocketType};

const READ_BYTES: usize = 32 << 10;

pub(crate) struct Connection<S> {
    stream: S,
    codec: Codec,
    /// The frames before the last request, which its reply must repeat.
    envelope: Vec<Bytes>,
}

impl<S: Read + Write> Connection<S> {
    /// A message of over `max_bytes` is not received, and ends it.
    pub(crate) fn new(stream: S, max_bytes: usize) -> Self {
        let config =
            ConnectionConfig::new(Role::Server, SocketType::Rep).max_message_size(max_bytes);
        Self { stream, codec: Codec::new(config), envelope: Vec::new() }
    }

    /// The frames of the next request. A client that has hung up is an error.
    pub(crate) fn receive(&mut self) -> io::Result<Vec<Bytes>> {
        let mut buffer = [0; READ_BYTES];
        loop {
            self.flush()?;
            while self.codec.poll_event().is_some() {}
            if let Some(message) = self.codec.poll_message() {
                let mut frames = Vec::from_iter(message.iter());
                let delimiter =
                    frames.iter().position(Bytes::is_empty).ok_or(io::ErrorKind::InvalidData)?;
                self.envelope = frames.drain(..=delimiter).collect();
                return Ok(frames);
            }
            if self.codec.has_pending_input() {
                self.codec.resume_input().map_err(io::Error::other)?;
                continue;
            }
            let count = match self.stream.read(&mut buffer) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read?,
            };
            let received = Bytes::copy_from_slice(&buffer[..count]);
            self.codec.handle_input(received).map_err(io::Error::other)?;
        }
    }

    pub(crate) fn reply(&mut self, text: String) -> io::Result<()> {
        let message = Message::multipart(self.envelope.drain(..).chain([Bytes::from(text)]));
        self.codec.send_message(&message).map_err(io::Error::other)?;
        self.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        let pending = self.codec.poll_transmit();
        self.stream.write_all(&pending)?;
        self.codec.advance_transmit(pending.len());
        Ok(())
    }
}
