//! Opens the `ofi` link.

use hydrant_boot::Registration;
use hydrant_offload::link::ofi::{OfiLink, Provider, SharedName, Traits};
use hydrant_offload::{Handle, Port};
use serde::{Deserialize, Serialize};

use super::links::{Contact, Site};
use crate::Result;
use crate::error::setup;

/// What a station tells the others.
#[derive(Serialize, Deserialize)]
struct Card {
    /// Its provider and the size of its frames, on which all have to agree.
    terms: (String, usize),
    name: Vec<u8>,
    gate: Option<Handle>,
}

pub(super) struct Opened {
    links: Vec<OfiLink>,
    cards: Vec<Vec<u8>>,
    traits: Traits,
}

impl Opened {
    pub fn new(site: &Site) -> Result<Self> {
        let (settings, stations) = (site.plan.settings(), site.plan.stations() as usize);
        let strict = settings.ofi.registration == Registration::Strict;
        let provider = Provider::find(settings.ofi.provider.as_deref(), site.address, strict);
        let provider = provider.map_err(|error| setup(error.to_string()))?;
        if provider.traits.name == "shm" && site.plan.hosts().count() > 1 {
            return Err(setup("libfabric's provider `shm` cannot join several hosts"));
        }
        let open = |_| OfiLink::open(&provider, stations, settings.mtu).map_err(setup);
        let links: Vec<_> = site.stations().map(open).collect::<Result<_>>()?;
        let card = |link: &OfiLink| {
            let terms = (provider.traits.name.clone(), link.path().mtu);
            let card = Card { terms, name: link.name().map_err(setup)?, gate: link.gate() };
            postcard::to_stdvec(&card).map_err(setup)
        };
        let cards = links.iter().map(card).collect::<Result<_>>()?;
        Ok(Self { links, cards, traits: provider.traits })
    }

    pub fn contacts(&self) -> Vec<Contact> {
        self.cards.iter().cloned().map(Contact::Fabric).collect()
    }

    pub fn shared_names(&self) -> Vec<SharedName> {
        self.links.iter().filter_map(OfiLink::shared_name).collect()
    }

    pub fn connect(self, site: &Site, contacts: &[Contact]) -> Result<Vec<Port>> {
        let on = |station: usize| site.plan.describe(site.plan.member_of_station(station as u32));
        let card = |(station, contact): (usize, &Contact)| match contact {
            Contact::Fabric(bytes) => postcard::from_bytes::<Card>(bytes).map_err(setup),
            _ => Err(setup(format!("{} is not on the ofi link", on(station)))),
        };
        let cards: Vec<_> = contacts.iter().enumerate().map(card).collect::<Result<_>>()?;
        if let Some(odd) = cards.iter().position(|card| card.terms != cards[0].terms) {
            let has = |station: usize| {
                let (provider, mtu) = &cards[station].terms;
                format!("{} has `{provider}` with frames of {mtu} bytes", on(station))
            };
            let advice = "give an --ofi-provider that every host has";
            return Err(setup(format!("in libfabric {}, and {}: {advice}", has(0), has(odd))));
        }
        if site.plan.settings().ofi.provider.is_none() && site.stations().contains(&0) {
            let Traits { name, domain, .. } = &self.traits;
            eprintln!("hydrant: the ofi link uses libfabric's provider `{name}` on {domain}");
        }
        let connect = |(own, mut link): (u32, OfiLink)| {
            let peers = cards.iter().map(|card| (&card.name[..], card.gate));
            link.connect(own, peers, site.stations_by_rank().collect()).map_err(setup)?;
            Ok(Port::Ofi(link))
        };
        site.stations().zip(self.links).map(connect).collect()
    }
}
