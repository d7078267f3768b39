//! Opens the `dpdk` link on a real port.

use hydrant_offload::Port;

use super::links::{Contact, Site};
use crate::Result;
use crate::error::setup;

pub(super) enum Opened {}

impl Opened {
    pub fn new(_: &Site) -> Result<Self> {
        Err(setup("the `dpdk` link on a real port is not built"))
    }

    pub fn contacts(&self) -> Vec<Contact> {
        match *self {}
    }

    pub fn connect(self, _: &Site, _: &[Contact]) -> Result<Vec<Port>> {
        match self {}
    }
}
