//! The machines that a job runs on.

use serde::{Deserialize, Serialize};

const UNNAMED: &str = "localhost";

/// Which host each rank is on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hosts {
    /// In the order of their first ranks.
    names: Vec<String>,
    by_rank: Vec<u32>,
}

impl Hosts {
    /// Takes each rank's host as something that tells it from the others, and a name for messages.
    pub fn new<K: PartialEq>(ranks: impl IntoIterator<Item = (K, String)>) -> Self {
        let (mut keys, mut hosts) = (Vec::new(), Self { names: Vec::new(), by_rank: Vec::new() });
        for (key, name) in ranks {
            let host = keys.iter().rposition(|known| *known == key).unwrap_or_else(|| {
                keys.push(key);
                hosts.names.push(name);
                keys.len() - 1
            });
            hosts.by_rank.push(host as u32);
        }
        hosts
    }

    pub(super) fn one(ranks: u32) -> Self {
        Self { names: vec![UNNAMED.to_owned()], by_rank: vec![0; ranks as usize] }
    }

    /// How many there are.
    pub fn count(&self) -> u32 {
        self.names.len() as u32
    }

    /// Whether a message has to say which is meant.
    pub fn are_named(&self) -> bool {
        self.names != [UNNAMED]
    }

    /// The number of ranks on all of them.
    pub fn ranks(&self) -> u32 {
        self.by_rank.len() as u32
    }

    /// The host of `rank`.
    pub fn of_rank(&self, rank: u32) -> u32 {
        self.by_rank[rank as usize]
    }

    /// What the user knows `host` as.
    pub fn name(&self, host: u32) -> &str {
        &self.names[host as usize]
    }

    /// Whether each rank's host is one of the names. One that was received may be anything.
    pub(super) fn is_valid(&self) -> bool {
        self.by_rank.iter().all(|&host| host < self.count())
            && (0..self.count()).all(|host| self.by_rank.contains(&host))
    }

    /// The first rank of each run of ranks on one host.
    pub(super) fn runs(&self) -> Vec<u32> {
        let starts = |&rank: &u32| rank == 0 || self.of_rank(rank - 1) != self.of_rank(rank);
        (0..self.ranks()).filter(starts).collect()
    }
}
