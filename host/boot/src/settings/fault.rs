//! The rates at which a network link mistreats frames on purpose.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::ValueError;
use super::choice::unknown;

const KEYS: [&str; 5] = ["loss", "dup", "reorder", "corrupt", "seed"];

/// The chance of each fault per frame, written `loss=0.1,dup=0.05,seed=1`. Omitted keys are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FaultRates {
    /// The frame is dropped.
    pub loss: f64,
    /// The frame arrives twice.
    pub dup: f64,
    /// The frame is overtaken by later ones.
    pub reorder: f64,
    /// The frame's bytes are changed.
    pub corrupt: f64,
    /// Seeds the choice of frames.
    pub seed: u64,
}

impl FaultRates {
    fn rates(&self) -> [(&'static str, f64); 4] {
        [
            ("loss", self.loss),
            ("dup", self.dup),
            ("reorder", self.reorder),
            ("corrupt", self.corrupt),
        ]
    }

    pub(crate) fn check(&self) -> Result<(), ValueError> {
        for (key, rate) in self.rates() {
            if !(0.0..=1.0).contains(&rate) {
                return Err(ValueError(format!(
                    "`{key}={rate}` is not a rate from 0 to 1 (write 10% as 0.1)"
                )));
            }
            if rate == 1.0 && matches!(key, "loss" | "corrupt") {
                return Err(ValueError(format!(
                    "`{key}=1` lets no frame through, so the job could never finish"
                )));
            }
        }
        Ok(())
    }
}

impl FromStr for FaultRates {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let mut rates = Self::default();
        let mut seen = Vec::new();
        for item in text.split(',').map(str::trim) {
            let (key, value) = item.split_once('=').ok_or_else(|| {
                ValueError(format!("`{item}` is not KEY=VALUE, such as `loss=0.1`"))
            })?;
            if seen.contains(&key) {
                return Err(ValueError(format!("`{key}` is given twice")));
            }
            seen.push(key);
            let not = |what| ValueError(format!("`{item}` is not {what}"));
            let rate = || value.parse().map_err(|_| not("a rate from 0 to 1"));
            match key {
                "loss" => rates.loss = rate()?,
                "dup" => rates.dup = rate()?,
                "reorder" => rates.reorder = rate()?,
                "corrupt" => rates.corrupt = rate()?,
                "seed" => rates.seed = value.parse().map_err(|_| not("a whole number"))?,
                _ => return Err(unknown("fault key", key, &KEYS)),
            }
        }
        rates.check()?;
        Ok(rates)
    }
}

impl fmt::Display for FaultRates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (key, rate) in self.rates() {
            if rate != 0.0 {
                write!(f, "{key}={rate},")?;
            }
        }
        write!(f, "seed={}", self.seed)
    }
}
