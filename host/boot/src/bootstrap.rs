//! A member's side of the bootstrap.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::channel::{Broken, Channel, Frame, wait};
use crate::farewell::{Farewell, say_last};
use crate::foreign::{self, steward};
use crate::hotline::Tether;
use crate::message::{
    Facts, MAX_CONTRIBUTION, MAX_LABEL, MAX_REPLY, Offer, Reply, Request, release,
};
use crate::survey::{self, Answer, Route};
use crate::ticket::{Caller, TICKET_VARIABLE, Ticket, from_text};
use crate::{BootError, Hotline, Plan, Role, Scope, Settings, door, inherit};

/// This process's place in its job, and its line to the launcher.
///
/// ```
/// use hydrant_boot::{Bootstrap, Scope};
///
/// let mut boot = Bootstrap::join()?;
/// let addresses = boot.exchange(Scope::Ranks, "addresses", b"mine")?;
/// assert_eq!(addresses[boot.member() as usize], b"mine");
/// boot.leave();
/// # Ok::<(), hydrant_boot::BootError>(())
/// ```
pub struct Bootstrap {
    plan: Plan,
    member: u32,
    facts: Facts,
    /// `None` without a launcher.
    channel: Option<Channel>,
    /// This member's bytes, while an exchange is under way.
    offered: Option<Vec<u8>>,
    hotline: Option<Hotline>,
    /// These two are for a line over TCP.
    tether: Option<Arc<Tether>>,
    route: Option<Route>,
    /// Why this member cannot take part, which all are told in the survey.
    complaint: Option<String>,
}

/// Whether some launcher has started this process as part of a job.
pub fn is_launched() -> bool {
    std::env::var_os(crate::RANKS_VARIABLE).is_some() || foreign::is_present()
}

impl Bootstrap {
    /// Joins the job that a launcher started, which each rank can do once. With no launcher,
    /// makes a job of one rank from the `HYDRANT_*` variables.
    pub fn join() -> Result<Self, BootError> {
        static HAS_CALLED: AtomicBool = AtomicBool::new(false);
        if let Some(door) = inherit::take_door()? {
            return Self::through(door.as_fd());
        } else if let Some(text) = std::env::var(TICKET_VARIABLE).ok().filter(|it| !it.is_empty()) {
            let unreadable = || format!("{TICKET_VARIABLE} is from another version of Hydrant");
            let (member, mut ticket) =
                from_text(&text).ok_or_else(|| BootError::Unfit(unreadable()))?;
            return Self::by_ticket(member, &mut ticket);
        } else if foreign::is_present() && HAS_CALLED.swap(true, SeqCst) {
            return Err(BootError::AlreadyJoined);
        }
        let Some((rank, mut ticket)) = foreign::meet()? else {
            return Self::alone(Settings::from_env()?);
        };
        let mut boot = Self::by_ticket(rank, &mut ticket)?;
        let complaint =
            boot.compare_settings().and_then(|()| foreign::start_engine(&boot.plan, rank, &ticket));
        boot.complaint = boot.complaint.or(complaint.err());
        Ok(boot)
    }

    /// Each rank has read its own variables, and the job goes by rank 0's.
    fn compare_settings(&self) -> Result<(), String> {
        let own = Settings::from_env().map_err(|error| error.to_string())?;
        own.difference(self.plan.settings()).map_or(Ok(()), |(name, [own, first])| {
            Err(format!("{name} is {own} here, and {first} for {}", self.plan.describe(0)))
        })
    }

    fn by_ticket(member: u32, ticket: &mut Ticket) -> Result<Self, BootError> {
        let (hotline, line) =
            (ticket.call(Caller::Hotline(member))?, ticket.call(Caller::Member(member))?);
        let route = match (line.local_addr(), line.peer_addr()) {
            (Ok(SocketAddr::V4(own)), Ok(SocketAddr::V4(hub))) => {
                Some(Route { own: *own.ip(), hub: *hub.ip() })
            }
            _ => None,
        };
        let mut boot = Self { route, ..Self::over(line.into(), hotline.into())? };
        let (member, expects_hang_up) = (boot.plan.describe(member), boot.is_engine().into());
        boot.tether = Some(Arc::new(Tether { member, hub: ticket.host.clone(), expects_hang_up }));
        boot.hotline.iter_mut().for_each(|hotline| hotline.tether = boot.tether.clone());
        Ok(boot)
    }

    pub(crate) fn alone(settings: Settings) -> Result<Self, BootError> {
        let plan = Plan::new(1, settings)?;
        if plan.uses_engine(0) {
            return Err(BootError::EngineNeedsLauncher);
        }
        Ok(Self {
            facts: Facts::new(&plan).map_err(BootError::Io)?,
            plan,
            member: 0,
            channel: None,
            offered: None,
            hotline: None,
            tether: None,
            route: None,
            complaint: None,
        })
    }

    pub(crate) fn through(door: BorrowedFd) -> Result<Self, BootError> {
        let [socket, hotline] = door::knock(door).map_err(|error| match error {
            Errno::PIPE | Errno::CONNRESET => BootError::LauncherGone,
            _ => BootError::Io(error.into()),
        })?;
        Self::over(socket, hotline)
    }

    /// Joins on the sockets that a [knock](crate::Door::knock) gave. Sleeps until the hub answers.
    #[doc(hidden)]
    pub fn over(socket: OwnedFd, hotline: OwnedFd) -> Result<Self, BootError> {
        let mut channel = Channel::new(socket, MAX_REPLY);
        loop {
            match channel.receive().map_err(explain)? {
                None => wait(channel.as_fd(), PollFlags::IN).map_err(BootError::Io)?,
                Some(Reply::Welcome { release: theirs, member, hosts, settings, facts }) => {
                    let differs =
                        || format!("it has Hydrant {}, and its launcher {theirs}", release());
                    let plan = Plan::across(hosts, *settings)?;
                    if member >= plan.members() {
                        return Err(BootError::Protocol);
                    }
                    return Ok(Self {
                        complaint: (theirs != release()).then(differs),
                        tether: None,
                        route: None,
                        plan,
                        member,
                        facts,
                        channel: Some(channel),
                        hotline: Some(Hotline::new(hotline).map_err(BootError::Io)?),
                        offered: None,
                    });
                }
                Some(Reply::AlreadyJoined) => return Err(BootError::AlreadyJoined),
                Some(_) => return Err(BootError::Protocol),
            }
        }
    }

    /// The layout of the job.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// This process's member number, which for a rank is its rank.
    pub fn member(&self) -> u32 {
        self.member
    }

    /// The job's random key. It is a secret: keep it out of names, arguments and messages.
    pub fn key(&self) -> u64 {
        self.facts.key
    }

    /// A random number that is the same throughout the job and no secret, for naming sockets.
    pub fn name(&self) -> u64 {
        self.facts.name
    }

    /// Whether the job has more ranks and engine cores than there are usable CPUs, counting a
    /// cgroup's quota.
    pub fn crowded(&self) -> bool {
        self.facts.crowded
    }

    /// Gives the address that this member's link is to use, and the name of its interface. Unless
    /// one launcher sees all members, this is an exchange among them, which also settles
    /// [`crowded`](Self::crowded).
    ///
    /// # Errors
    ///
    /// Some member has other settings, is of another release, or lacks the interface.
    pub fn survey(&mut self) -> Result<(Ipv4Addr, String), BootError> {
        let interface = self.plan.settings().interface.as_ref();
        let complaint = self.complaint.take().or_else(|| interface?.find().err());
        let complaint = complaint.map(|it| format!("{}: {it}", self.plan.describe(self.member)));
        let mut answers = Vec::new();
        if self.facts.needs_survey {
            // An engine that could not be started will never come, so the ranks go first.
            if !self.is_engine() {
                let complaints = self.gather::<Option<String>>(Scope::Ranks, "join", &complaint)?;
                complaints
                    .into_iter()
                    .flatten()
                    .next()
                    .map_or(Ok(()), |it| Err(BootError::Unfit(it)))?;
            }
            let own = complaint.map_or_else(|| Ok(Answer::new(self.route)), Err);
            let all = self.gather::<Result<Answer, String>>(Scope::Members, "join", &own)?;
            answers = all.into_iter().collect::<Result<_, _>>().map_err(BootError::Unfit)?;
            self.facts.crowded = survey::is_crowded(&self.plan, &answers);
        } else if let Some(complaint) = complaint {
            return Err(BootError::Unfit(complaint));
        } else if interface.is_none() {
            return survey::loopback(&self.plan);
        }
        survey::own_address(&self.plan, self.route, &answers)
    }

    /// An [`exchange`](Self::exchange) of values.
    pub fn gather<T: Serialize + DeserializeOwned>(
        &mut self,
        scope: Scope,
        label: &str,
        own: &T,
    ) -> Result<Vec<T>, BootError> {
        let bytes = postcard::to_stdvec(own).map_err(|_| BootError::Protocol)?;
        let all = self.exchange(scope, label, &bytes)?;
        all.iter()
            .map(|bytes| postcard::from_bytes(bytes).map_err(|_| BootError::Protocol))
            .collect()
    }

    /// Starts an exchange, to be completed by [`poll`](Self::poll). It waits for no other member.
    ///
    /// Everyone in `scope` must give the same `label`, which errors quote as the name of the call.
    pub fn begin(&mut self, scope: Scope, label: &str, bytes: &[u8]) -> Result<(), BootError> {
        if self.offered.is_some() {
            return Err(BootError::Misuse("an exchange is already under way"));
        }
        if scope != Scope::Members && self.is_engine() {
            return Err(BootError::Misuse("an engine is not one of the ranks"));
        }
        if label.len() > MAX_LABEL || bytes.len() > MAX_CONTRIBUTION {
            return Err(BootError::TooLarge { label: label.len(), bytes: bytes.len() });
        }
        self.send(&Request::Begin(Offer {
            scope,
            label: label.to_owned(),
            bytes: bytes.to_vec(),
        }))?;
        self.offered = Some(bytes.to_vec());
        Ok(())
    }

    /// Everybody's bytes, by member, once all have begun the exchange. Never blocks.
    ///
    /// An error ends the exchange too. An engine is not told that a rank is missing: it waits
    /// until the job ends, and then gets [`BootError::Dismissed`].
    pub fn poll(&mut self) -> Result<Option<Vec<Vec<u8>>>, BootError> {
        let Some(own) = self.offered.take() else {
            return Err(BootError::Misuse("no exchange is under way"));
        };
        let Some(channel) = &mut self.channel else {
            return Ok(Some(vec![own]));
        };
        match channel.receive() {
            Ok(None) => {
                self.offered = Some(own);
                Ok(None)
            }
            Ok(Some(Reply::Gathered(all))) => Ok(Some(all)),
            Ok(Some(Reply::Gone(member, label))) => Err(BootError::Gone { member, label }),
            Ok(Some(Reply::Mismatch([(first, first_label), (second, second_label)]))) => {
                Err(BootError::Mismatch { first, first_label, second, second_label })
            }
            Ok(Some(_)) => Err(BootError::Protocol),
            Err(Broken::Closed) if self.is_engine() => Err(BootError::Dismissed),
            Err(broken) => Err(explain(broken)),
        }
    }

    /// Readable when [`poll`](Self::poll) may progress, or an engine is dismissed. `None` without
    /// a launcher, when there is never anything to wait for.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.channel.as_ref().map(Channel::as_fd)
    }

    /// Begins an exchange and sleeps until it is complete.
    pub fn exchange(
        &mut self,
        scope: Scope,
        label: &str,
        bytes: &[u8],
    ) -> Result<Vec<Vec<u8>>, BootError> {
        self.begin(scope, label, bytes)?;
        loop {
            if let Some(all) = self.poll()? {
                return Ok(all);
            }
            if let Some(fd) = self.fd() {
                wait(fd, PollFlags::IN).map_err(BootError::Io)?;
            }
        }
    }

    /// Whether an engine should stop serving. Costs one system call, which does not block.
    pub fn dismissed(&self) -> bool {
        // During an exchange the socket also becomes readable for the reply.
        self.fd().is_some_and(|fd| {
            let mut fds = [PollFd::new(&fd, PollFlags::RDHUP)];
            poll(&mut fds, Some(&Timespec::default())) == Ok(1)
        })
    }

    /// Tells the launcher that this rank finished properly. A rank that has peers and exits
    /// without it fails the job, as they could otherwise wait for ever.
    pub fn leave(self) {
        self.part(&Request::Leave);
        steward::outstay(self.plan.settings().node_timeout);
    }

    /// As [`leave`](Self::leave), while other ranks go on. They are told.
    pub fn depart(self) {
        self.part(&Request::Depart);
        steward::outstay_at_exit();
    }

    fn part(&self, how: &Request) {
        if let Some(socket) = self.fd() {
            say_last(
                socket,
                &Frame::new(how),
                self.tether.as_deref(),
                self.plan.settings().node_timeout,
            );
        }
    }

    /// Its second line to the launcher, if it has one and nobody has taken that.
    pub fn take_hotline(&mut self) -> Option<Hotline> {
        self.hotline.take()
    }

    /// Made in advance, for when nothing else can be called.
    pub fn farewell(&self) -> std::io::Result<Farewell> {
        let socket = self.fd().map(|fd| fd.try_clone_to_owned()).transpose()?;
        Ok(Farewell::new(socket, self.tether.clone(), self.plan.settings().node_timeout))
    }

    fn is_engine(&self) -> bool {
        matches!(self.plan.role(self.member), Role::Engine(_))
    }

    fn send(&mut self, request: &Request) -> Result<(), BootError> {
        let Some(channel) = &mut self.channel else { return Ok(()) };
        // A request fits a socket buffer of the usual size, so this seldom waits.
        channel.send_whole(Frame::new(request)).map_err(BootError::Io)
    }
}

impl fmt::Debug for Bootstrap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bootstrap")
            .field("member", &self.member)
            .field("plan", &self.plan)
            .finish_non_exhaustive()
    }
}

fn explain(broken: Broken) -> BootError {
    match broken {
        Broken::Closed | Broken::Silent => BootError::LauncherGone,
        Broken::Version(version) => BootError::Version(version),
        Broken::Malformed => BootError::Protocol,
    }
}
