//! Machine files: which host each rank runs on.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{IpAddr, Ipv6Addr};
use std::path::{Path, PathBuf};

use hydrant_boot::{Hosts, MAX_RANKS, PlanError};
use nix::net::if_::if_nametoindex;
use rustix::fs::{Mode, OFlags};

const MAX_BYTES: u64 = 1 << 20;
const MAX_SLOTS: u32 = 65_535;
const MAX_NAME: usize = 253;
const MAX_LABEL: usize = 63;
/// The most characters of a line that a message repeats.
const MAX_QUOTED: usize = 64;

/// Why a machine file cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {}", path.display(), refusal.place(), refusal.problem)]
pub struct HostfileError {
    path: PathBuf,
    refusal: Refusal,
}

#[derive(Debug, PartialEq)]
pub(super) struct Refusal {
    pub line: Option<usize>,
    pub problem: String,
}

impl Refusal {
    fn at(line: usize, problem: String) -> Self {
        Self { line: Some(line), problem }
    }

    fn whole(problem: impl fmt::Display) -> Self {
        Self { line: None, problem: problem.to_string() }
    }

    fn place(&self) -> String {
        self.line.map(|line| format!(", line {line}")).unwrap_or_default()
    }
}

/// No host starts with `-`, or has a character that means anything to a shell.
#[derive(Debug, PartialEq)]
enum Host {
    /// In lower case, with no last dot.
    Name(String),
    /// With the interface that followed a `%`.
    Address(IpAddr, Option<String>),
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(address, None) => write!(f, "{address}"),
            Self::Address(address, Some(zone)) => write!(f, "{address}%{zone}"),
        }
    }
}

/// A line that names a host, which takes the next `slots` ranks.
#[derive(Debug, PartialEq)]
struct Entry {
    line: usize,
    host: Host,
    slots: u32,
}

/// The hosts of a job's ranks, and which of them is this machine, if any.
pub type Placing = (Hosts, Option<u32>);

/// Gives a rank each of the first `wanted` slots of the file, or all of them.
pub fn place_ranks(path: &Path, wanted: Option<u32>) -> Result<Placing, HostfileError> {
    let placing = read(path).map_err(Refusal::whole).and_then(|bytes| {
        let machine = Machine::this()
            .map_err(|error| Refusal::whole(format!("cannot identify this machine: {error}")))?;
        place(&bytes, wanted, &machine)
    });
    placing.map_err(|refusal| HostfileError { path: path.to_owned(), refusal })
}

pub(super) fn place(
    bytes: &[u8],
    wanted: Option<u32>,
    machine: &Machine,
) -> Result<Placing, Refusal> {
    let entries = parse(&decode(bytes))?;
    let slots = entries.iter().flat_map(|it| std::iter::repeat_n(&it.host, it.slots as usize));
    let others = slots.map(|host| (!machine.is(host)).then(|| host.to_string()));
    let others = Vec::from_iter(others.take(take(&entries, wanted)? as usize));
    let own = if others.iter().all(Option::is_none) { "localhost" } else { &machine.name };
    let name = |other: &Option<String>| other.as_deref().unwrap_or(own).to_owned();
    let hosts = Hosts::new(others.iter().map(|other| (other, name(other))));
    let here = others.iter().position(Option::is_none).map(|rank| hosts.of_rank(rank as u32));
    Ok((hosts, here))
}

fn take(entries: &[Entry], wanted: Option<u32>) -> Result<u32, Refusal> {
    let mut slots = 0u32;
    for entry in entries {
        slots = slots.saturating_add(entry.slots);
        if wanted.is_none() && slots > MAX_RANKS {
            let problem = format!("a job has at most {MAX_RANKS} ranks: take fewer slots with -n");
            return Err(Refusal::at(entry.line, problem));
        }
    }
    match wanted.unwrap_or(slots) {
        ranks if ranks > MAX_RANKS => Err(Refusal::whole(PlanError::Ranks(ranks))),
        ranks if ranks <= slots => Ok(ranks),
        ranks => Err(Refusal::whole(format!("-n asks for {ranks} slots, and it has {slots}"))),
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    // A pipe could keep us waiting, and merely opening a device can have effects.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("a machine file must be a regular file"));
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let mut bytes = Vec::new();
    if file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("a machine file has at most {MAX_BYTES} bytes")));
    }
    Ok(bytes)
}

/// Hosts are ASCII, so a bad character is either in a comment or refused with its line.
fn decode(bytes: &[u8]) -> String {
    let unit = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8_lossy(bytes).into_owned(),
    };
    let units = bytes.chunks(2).map(|pair| pair.try_into().map_or(0xfffd, unit));
    String::from_utf16_lossy(&Vec::from_iter(units))
}

fn parse(text: &str) -> Result<Vec<Entry>, Refusal> {
    let lines = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    let mut entries = Vec::new();
    for (line, text) in (1..).zip(lines) {
        // Files that were joined have a BOM in the middle.
        let text = text.trim_start_matches('\u{feff}');
        let text = text.split_once('#').map_or(text, |(before, _)| before).trim();
        if !text.is_empty() {
            let (host, slots) = parse_line(text).map_err(|problem| Refusal::at(line, problem))?;
            entries.push(Entry { line, host, slots });
        }
    }
    if entries.is_empty() { Err(Refusal::whole("it names no host")) } else { Ok(entries) }
}

fn parse_line(text: &str) -> Result<(Host, u32), String> {
    let word = text.split(char::is_whitespace).next().unwrap_or(text);
    let end = match word.find(']') {
        Some(bracket) => bracket + 1,
        // With more colons it is an IPv6 address, whose last group is no count.
        None if word.matches(':').count() == 1 => word.find(':').unwrap_or(word.len()),
        None => word.len(),
    };
    let (host, rest) = (parse_host(&text[..end])?, text[end..].trim_start());
    let keyword = rest.split_once('=').filter(|it| it.0.trim().eq_ignore_ascii_case("slots"));
    match rest.strip_prefix(':').or(keyword.map(|(_, count)| count)) {
        Some(count) => Ok((host, parse_slots(count.trim())?)),
        None if rest.is_empty() => Ok((host, 1)),
        None => {
            Err(format!("expected `:N`, `slots=N` or nothing after a host, not {}", quote(rest)))
        }
    }
}

fn parse_slots(text: &str) -> Result<u32, String> {
    let count = text.parse().ok().filter(|count| (1..=MAX_SLOTS).contains(count));
    count.ok_or_else(|| format!("expected 1 to {MAX_SLOTS} slots, not {}", quote(text)))
}

fn parse_host(text: &str) -> Result<Host, String> {
    let inner = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
    if let Ok(address) = inner.parse::<IpAddr>() {
        return Ok(Host::Address(address.to_canonical(), None));
    }
    if let Some((address, zone)) = inner.split_once('%')
        && let Ok(address) = address.parse::<Ipv6Addr>()
        && zone.split('.').all(is_label)
    {
        return Ok(Host::Address(address.into(), Some(zone.to_owned())));
    }
    let name = text.strip_suffix('.').unwrap_or(text);
    // Such as `127.1` or `010.0.0.1`, which programs read in different ways.
    let is_bad_address =
        name.rsplit_once('.').is_some_and(|(_, last)| last.bytes().all(|it| it.is_ascii_digit()));
    if name.len() > MAX_NAME || name.split('.').any(|label| label.len() > MAX_LABEL) {
        Err(format!("a host name has at most {MAX_NAME} bytes, and {MAX_LABEL} between dots"))
    } else if name.split('.').all(is_label) && !is_bad_address {
        Ok(Host::Name(name.to_ascii_lowercase()))
    } else {
        Err(format!("{} is not a host name or an IP address", quote(text)))
    }
}

fn is_label(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=MAX_LABEL).contains(&text.len()) && !text.starts_with('-') && text.bytes().all(is_allowed)
}

/// Keeps a message short, and control characters away from the terminal.
fn quote(text: &str) -> String {
    let shown = String::from_iter(text.chars().take(MAX_QUOTED));
    format!("`{}{}`", shown.escape_debug(), if shown.len() < text.len() { "..." } else { "" })
}

/// What this machine is called, according to its kernel alone.
pub(super) struct Machine {
    pub name: String,
    /// Each with its interface.
    pub addresses: Vec<(IpAddr, String)>,
}

impl Machine {
    fn this() -> nix::Result<Self> {
        let addresses = nix::ifaddrs::getifaddrs()?.filter_map(|interface| {
            let address = interface.address?;
            let v4 = address.as_sockaddr_in().map(|it| IpAddr::from(it.ip()));
            let v6 = address.as_sockaddr_in6().map(|it| IpAddr::from(it.ip()));
            Some((v4.or(v6)?, interface.interface_name))
        });
        let name = hydrant_boot::host_name().to_ascii_lowercase();
        Ok(Self { name, addresses: addresses.collect() })
    }

    fn is(&self, host: &Host) -> bool {
        match host {
            Host::Name(name) => {
                let short = self.name.split('.').next().unwrap_or_default();
                ["localhost", "localhost.localdomain", &self.name, short].contains(&name.as_str())
            }
            Host::Address(address, None) if address.is_loopback() => true,
            Host::Address(address, zone) => self.addresses.iter().any(|(own, interface)| {
                let is_number = |zone: u32| if_nametoindex(&**interface).is_ok_and(|it| it == zone);
                let is_zone = |zone: &str| zone == interface || zone.parse().is_ok_and(is_number);
                own == address && zone.as_deref().is_none_or(is_zone)
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn hosts_keep_the_order_of_their_lines() {
        let entries = super::parse("b:2\n\nA.\n# c\nb slots=3\n[2001:db8::1]:4\n2001:db8::1:4");
        let found = entries.unwrap().into_iter().map(|it| match it.host {
            super::Host::Name(name) => format!("{} {name} {}", it.line, it.slots),
            super::Host::Address(address, _) => format!("{} {address} {}", it.line, it.slots),
        });
        let expected = ["1 b 2", "3 a 1", "5 b 3", "6 2001:db8::1 4", "7 2001:db8::1:4 1"];
        assert_eq!(Vec::from_iter(found), expected);
    }

    #[test]
    fn a_machine_is_known_by_its_names_and_addresses() {
        let own = |address: &str| (address.parse().unwrap(), "ib0".to_owned());
        let addresses = vec![own("192.0.2.7"), own("fe80::7")];
        let machine = super::Machine { name: "n1.example".to_owned(), addresses };
        let is = |host| machine.is(&super::parse_host(host).unwrap());
        for host in ["N1", "n1.example.", "192.0.2.7", "::ffff:192.0.2.7", "[fe80::7%ib0]"] {
            assert!(is(host), "{host}");
        }
        for host in ["n10", "n1.test", "example", "192.0.2.8", "fe80::7%ib1", "0.0.0.0", "::"] {
            assert!(!is(host), "{host}");
        }
    }
}
