//! How a process with no door finds the hub over TCP, and is let in.
//!
//! The hub greets with the job's name, the caller answers with the key and who it is, and the hub
//! nods. None of that ever changes, so that any two releases get far enough to tell that they differ.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddrV4, TcpStream};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{AddressFamily, SocketFlags, SocketType, connect, socket_with, sockopt};
use serde::{Deserialize, Serialize};

use crate::BootError;
use crate::door::FD_VARIABLE;

/// Holds a member's number and its ticket. Unlike arguments, other users cannot read it.
pub(crate) const TICKET_VARIABLE: &str = "HYDRANT_BOOTSTRAP_TICKET";
pub(crate) const PASS_BYTES: usize = 16;

/// Who is calling, and for which line.
#[derive(Clone, Copy)]
pub(crate) enum Caller {
    Member(u32),
    Hotline(u32),
    /// That of this host.
    Keeper(u32),
}

/// It has no `Debug` output, as it holds the job's key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    /// Any of them may be out of reach, or be another machine's from there.
    pub(crate) addresses: Vec<SocketAddrV4>,
    pub(crate) host: String,
    pub(crate) name: u64,
    pub(crate) key: u64,
    /// How long the other end may be silent.
    pub(crate) patience: Duration,
}

pub(crate) fn to_text(value: &impl Serialize) -> String {
    let bytes = postcard::to_stdvec(value).expect("it can be encoded");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn from_text<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
    let byte = |at: usize| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    postcard::from_bytes(&(0..text.len()).step_by(2).map(byte).collect::<Option<Vec<_>>>()?).ok()
}

impl Ticket {
    /// The environment through which `member` joins, whatever door an outer job has left in it.
    pub fn variables(&self, member: u32) -> [(&'static str, String); 2] {
        [(TICKET_VARIABLE, to_text(&(member, self))), (FD_VARIABLE, String::new())]
    }

    /// Opens the line on which the keeper of `host` reports. Later calls go to the same address.
    pub fn call_as_keeper(&mut self, host: u32) -> Result<TcpStream, BootError> {
        self.call(Caller::Keeper(host))
    }

    pub(crate) fn greeting(&self) -> Vec<u8> {
        [*b"hydrant\n", self.name.to_le_bytes()].concat()
    }

    /// Who shows this pass, if it has the key.
    pub(crate) fn check(&self, pass: [u8; PASS_BYTES]) -> Option<Caller> {
        let pass = u128::from_le_bytes(pass);
        let kind = [Caller::Member, Caller::Hotline, Caller::Keeper].get((pass >> 96) as usize)?;
        (pass as u64 == self.key).then(|| kind((pass >> 64) as u32))
    }

    pub(crate) fn call(&mut self, caller: Caller) -> Result<TcpStream, BootError> {
        let (kind, number) = match caller {
            Caller::Member(member) => (0, member),
            Caller::Hotline(member) => (1, member),
            Caller::Keeper(host) => (2, host),
        };
        let pass = u128::from(self.key) | u128::from(number) << 64 | kind << 96;
        let outcome = self.find_hub().and_then(|(mut stream, address)| {
            self.addresses = vec![address];
            stream.set_nonblocking(false)?;
            stream.set_read_timeout(Some(self.patience))?;
            stream.write_all(&pass.to_le_bytes())?;
            stream.read_exact(&mut [0]).map_err(|_| io::Error::other("it has refused the key"))?;
            stream.set_read_timeout(None)?;
            watch_over(&stream, Some(self.patience)).map(|()| stream)
        });
        outcome.map_err(|cause| {
            let list = Vec::from_iter(self.addresses.iter().map(SocketAddrV4::to_string));
            let place = format!("{} ({})", self.host, list.join(", "));
            BootError::Unreachable { from: crate::host_name(), place, cause }
        })
    }

    /// Tries all addresses at once, and takes the first that greets with the job's name.
    fn find_hub(&self) -> io::Result<(TcpStream, SocketAddrV4)> {
        let (deadline, greeting) = (Instant::now() + self.patience, self.greeting());
        let (mut attempts, mut failure) = (Vec::new(), io::Error::other("it has no address"));
        for &address in &self.addresses {
            match dial(address) {
                Ok(stream) => attempts.push((stream, address, Vec::new())),
                Err(error) => failure = error,
            }
        }
        while !attempts.is_empty() {
            let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok();
            let mut fds =
                Vec::from_iter(attempts.iter().map(|it| PollFd::new(&it.0, PollFlags::IN)));
            if retry_on_intr(|| poll(&mut fds, left.as_ref()))? == 0 {
                return Err(io::Error::other(format!("no answer came in {:?}", self.patience)));
            }
            for index in (0..attempts.len()).rev() {
                let (stream, _, heard) = &mut attempts[index];
                let wanted = (greeting.len() - heard.len()) as u64;
                match stream.take(wanted).read_to_end(heard) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                    Err(error) => failure = error,
                    Ok(_) => failure = io::Error::other("something else answers there"),
                }
                let (stream, address, heard) = attempts.remove(index);
                if heard == greeting {
                    return Ok((stream, address));
                }
            }
        }
        Err(failure)
    }
}

fn dial(address: SocketAddrV4) -> io::Result<TcpStream> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = socket_with(AddressFamily::INET, SocketType::STREAM, flags, None)?;
    match connect(&socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket.into()),
        Err(error) => Err(error.into()),
    }
}

/// With a `patience`, has the kernel end a line whose other host is silent. A kernel answers for a
/// process that is stopped or busy, so neither passes for dead.
pub(crate) fn watch_over(socket: impl AsFd, patience: Option<Duration>) -> io::Result<()> {
    sockopt::set_tcp_nodelay(&socket, true)?;
    if let Some(patience) = patience {
        let interval = Duration::from_secs((patience.as_secs() / 8).max(1));
        sockopt::set_socket_keepalive(&socket, true)?;
        sockopt::set_tcp_keepidle(&socket, interval)?;
        sockopt::set_tcp_keepintvl(&socket, interval)?;
        sockopt::set_tcp_user_timeout(&socket, patience.max(interval).as_millis() as u32)?;
    }
    Ok(())
}
