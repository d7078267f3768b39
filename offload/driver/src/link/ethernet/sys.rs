//! The calls about interfaces, filters and XDP that rustix does not wrap.

use std::ffi::{CStr, c_int, c_void};
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{fs, io, mem, ptr};

use rustix::net::{AddressFamily, SocketType};

/// One of the things that the kernel lists about an interface.
pub(super) enum Listed {
    Link { index: u32, kind: u16, flags: u32, mac: [u8; 6] },
    Address { address: Ipv4Addr, prefix: u8 },
}

fn checked(status: c_int) -> io::Result<c_int> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}

/// Every interface of this thread's network namespace, and their IPv4 addresses, by name.
pub(super) fn interfaces() -> io::Result<Vec<(String, Listed)>> {
    let mut first = ptr::null_mut();
    // SAFETY: `first` is writable.
    checked(unsafe { libc::getifaddrs(&mut first) })?;
    let (mut all, mut next) = (Vec::new(), first);
    // SAFETY: the list is valid until it is freed, and a family says what type its addresses have.
    unsafe {
        let ip = |it: *mut libc::sockaddr| {
            u32::from_be(it.cast::<libc::sockaddr_in>().read_unaligned().sin_addr.s_addr)
        };
        while let Some(entry) = next.as_ref() {
            next = entry.ifa_next;
            let listed = match entry.ifa_addr.as_ref().map(|it| it.sa_family.into()) {
                Some(libc::AF_PACKET) => {
                    let link = entry.ifa_addr.cast::<libc::sockaddr_ll>().read_unaligned();
                    let [mac @ .., _, _] = link.sll_addr;
                    let (index, kind) = (link.sll_ifindex as u32, link.sll_hatype);
                    Listed::Link { index, kind, flags: entry.ifa_flags, mac }
                }
                Some(libc::AF_INET) if !entry.ifa_netmask.is_null() => Listed::Address {
                    address: ip(entry.ifa_addr).into(),
                    prefix: ip(entry.ifa_netmask).leading_ones() as u8,
                },
                _ => continue,
            };
            all.push((CStr::from_ptr(entry.ifa_name).to_string_lossy().into_owned(), listed));
        }
        libc::freeifaddrs(first);
    }
    Ok(all)
}

/// # Safety
///
/// `data` must be what `request` expects.
unsafe fn ask(name: &str, request: libc::c_ulong, data: *mut c_void) -> io::Result<libc::ifreq> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: it is integers and pointers, for which zero is valid.
    let mut question: libc::ifreq = unsafe { mem::zeroed() };
    let letters = question.ifr_name[..libc::IFNAMSIZ - 1].iter_mut();
    letters.zip(name.bytes()).for_each(|(to, from)| *to = from as _);
    question.ifr_ifru.ifru_data = data.cast();
    // SAFETY: `question` is writable, and the caller answers for `data`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), request as _, &mut question) })?;
    Ok(question)
}

pub(in crate::link) fn mtu_of(name: &str) -> io::Result<usize> {
    // SAFETY: this request takes no data, and answers in that field.
    Ok(unsafe { ask(name, libc::SIOCGIFMTU, ptr::null_mut())?.ifr_ifru.ifru_mtu } as usize)
}

/// How many queues an interface receives on. One that cannot say has one.
pub(super) fn receive_queues(name: &str) -> usize {
    const GET_CHANNELS: u32 = 0x3c;
    let mut channels = [GET_CHANNELS, 0, 0, 0, 0, 0, 0, 0, 0];
    // SAFETY: that is a `struct ethtool_channels`.
    let _ = unsafe { ask(name, libc::SIOCETHTOOL, channels.as_mut_ptr().cast()) };
    let [.., receiving, _, _, combined] = channels;
    (receiving + combined).max(1) as usize
}

/// # Safety
///
/// `value` must be what the option expects.
unsafe fn set_option<T>(socket: BorrowedFd<'_>, name: c_int, value: &T) -> io::Result<()> {
    let (value, len) = (ptr::from_ref(value).cast(), size_of::<T>() as _);
    // SAFETY: `value` points to `len` readable bytes.
    checked(unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, name, value, len) })?;
    Ok(())
}

pub(super) fn attach_filter(socket: BorrowedFd<'_>, code: &[libc::sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads that many instructions.
    unsafe { set_option(socket, libc::SO_ATTACH_FILTER, &program) }
}

/// Gives a socket as much room each way as the kernel allows, up to `bytes`.
pub(super) fn grow_buffers(socket: BorrowedFd<'_>, bytes: c_int) {
    let both = [[libc::SO_SNDBUFFORCE, libc::SO_SNDBUF], [libc::SO_RCVBUFFORCE, libc::SO_RCVBUF]];
    for names in both {
        // SAFETY: these options take an integer.
        let _ = names.iter().any(|&name| unsafe { set_option(socket, name, &bytes) }.is_ok());
    }
}

fn option(fd: c_int, level: c_int, name: c_int) -> Option<c_int> {
    let (mut value, mut len): (c_int, _) = (0, size_of::<c_int>() as libc::socklen_t);
    // SAFETY: `value` has `len` writable bytes. A descriptor that is not open only gives an error.
    let status = unsafe { libc::getsockopt(fd, level, name, (&raw mut value).cast(), &mut len) };
    (status == 0).then_some(value)
}

/// Whether a packet socket is in a group, among which the kernel deals packets out.
pub(super) fn is_in_fanout(socket: BorrowedFd<'_>) -> bool {
    option(socket.as_raw_fd(), libc::SOL_PACKET, libc::PACKET_FANOUT).is_some_and(|it| it != 0)
}

/// Finds the sockets that a driver opens, which DPDK does not tell.
pub(super) struct SocketWatch {
    family: c_int,
    before: Vec<c_int>,
}

impl SocketWatch {
    pub(super) fn new(family: c_int) -> io::Result<Self> {
        let mut watch = Self { family, before: Vec::new() };
        watch.before = watch.numbers()?;
        Ok(watch)
    }

    fn numbers(&self) -> io::Result<Vec<c_int>> {
        let open = fs::read_dir("/proc/self/fd")?.flatten();
        let open = open.filter_map(|it| it.file_name().to_str()?.parse().ok());
        let matches =
            |&fd: &c_int| option(fd, libc::SOL_SOCKET, libc::SO_DOMAIN) == Some(self.family);
        Ok(open.filter(matches).filter(|fd| !self.before.contains(fd)).collect())
    }

    /// Copies of the descriptors that are new, lowest first, which is the order of their queues.
    pub(super) fn opened(self) -> io::Result<Vec<OwnedFd>> {
        let mut numbers = self.numbers()?;
        numbers.sort_unstable();
        // SAFETY: neither call touches memory, and the copy is ours alone.
        let copy = |fd| unsafe {
            // A child of the program's has no use for them, and would keep them open.
            checked(libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC))?;
            Ok(OwnedFd::from_raw_fd(checked(libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 0))?))
        };
        numbers.into_iter().map(copy).collect()
    }
}

/// Has a packet socket receive the packets of one type that reach one interface.
pub(super) fn bind_packets(socket: BorrowedFd<'_>, index: u32, ethertype: u16) -> io::Result<()> {
    // SAFETY: it is integers, for which zero is valid.
    let mut name: libc::sockaddr_ll = unsafe { mem::zeroed() };
    name.sll_family = libc::AF_PACKET as _;
    name.sll_protocol = ethertype.to_be();
    name.sll_ifindex = index as _;
    let len = size_of_val(&name) as _;
    // SAFETY: `name` has `len` readable bytes.
    checked(unsafe { libc::bind(socket.as_raw_fd(), (&raw const name).cast(), len) }).map(drop)
}

/// # Safety
///
/// `attributes` must be the start of what `command` expects.
unsafe fn bpf<T>(command: c_int, attributes: &T) -> io::Result<c_int> {
    let attributes = ptr::from_ref(attributes);
    // SAFETY: the kernel takes what is beyond the length for zeroes.
    checked(unsafe { libc::syscall(libc::SYS_bpf, command, attributes, size_of::<T>()) } as c_int)
}

/// A map from each queue's number to its AF_XDP socket.
pub(super) fn socket_map(sockets: &[OwnedFd]) -> io::Result<OwnedFd> {
    const CREATE: c_int = 0;
    const UPDATE: c_int = 2;
    const XSKMAP: u32 = 17;
    // SAFETY: that is a type, the sizes of a key and a value, and a count. The result is new.
    let map = unsafe { OwnedFd::from_raw_fd(bpf(CREATE, &[XSKMAP, 4, 4, sockets.len() as u32])?) };
    for (socket, queue) in sockets.iter().map(AsRawFd::as_raw_fd).zip(0u32..) {
        let [key, value] = [&raw const queue, (&raw const socket).cast()].map(|it| it as u64);
        // SAFETY: that is a map and two pointers, each to four readable bytes.
        unsafe { bpf(UPDATE, &Update { map: map.as_raw_fd(), unused: 0, key, value }) }?;
    }
    Ok(map)
}

#[repr(C)]
struct Update {
    map: c_int,
    unused: u32,
    key: u64,
    value: u64,
}

#[repr(C)]
struct Load {
    kind: u32,
    len: u32,
    code: u64,
    licence: u64,
}

/// Runs `code` on an interface's packets, until the descriptor that is returned is closed.
pub(super) fn attach_xdp(index: u32, code: &[[u8; 8]]) -> io::Result<OwnedFd> {
    const LOAD: c_int = 5;
    const LINK: c_int = 28;
    const PROGRAM_XDP: u32 = 6;
    const ATTACH_XDP: u32 = 37;
    let (len, code, licence) = (code.len() as u32, code.as_ptr() as u64, c"MIT".as_ptr() as u64);
    // SAFETY: the pointers are to `len` instructions and to a C string. Both results are new.
    unsafe {
        let program = bpf(LOAD, &Load { kind: PROGRAM_XDP, len, code, licence })?;
        let program = OwnedFd::from_raw_fd(program);
        Ok(OwnedFd::from_raw_fd(bpf(LINK, &[program.as_raw_fd() as u32, index, ATTACH_XDP])?))
    }
}
