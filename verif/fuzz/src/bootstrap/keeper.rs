//! What a keeper reads on its standard input.

use std::net::SocketAddrV4;
use std::time::Duration;

use hydrant_boot::{Briefing, Plan, Programs};

use super::{check_plan, encoded, framed, jobs};
use crate::marks::mark;

pub fn run(body: &[u8]) {
    const RANKS_INPUT: &[u8] = b"for rank 0";
    let input = [&framed(body), RANKS_INPUT].concat();
    let mut rest = &input[..];
    let Ok(briefing) = Briefing::read(&mut rest) else { return mark("briefing refused") };
    mark("briefed");
    assert_eq!(rest, RANKS_INPUT, "it read past its end");
    let printed = briefing.to_bytes();
    let again = Briefing::read(&printed[..]).expect("what was printed can be read");
    assert_eq!(again.to_bytes(), printed);
    Plan::across(briefing.hosts, briefing.settings).iter().for_each(check_plan);
}

pub fn briefings() -> Vec<Briefing> {
    let ticket = encoded(&(Vec::<SocketAddrV4>::new(), "hub", 1_u64, 2_u64, Duration::ZERO));
    let brief = |(hosts, settings)| Briefing {
        host: 0,
        hosts,
        settings,
        programs: Programs { command: vec!["ring".into()], engine: None, pin: true },
        folder: "folder".into(),
        variables: vec![("NAME".into(), "value".into())],
        ticket: postcard::from_bytes(&ticket).expect("those are a ticket's fields"),
    };
    jobs().into_iter().map(brief).collect()
}

pub fn seeds() -> Vec<Vec<u8>> {
    briefings().iter().map(|it| it.to_bytes().split_off(framed(&[]).len())).collect()
}
