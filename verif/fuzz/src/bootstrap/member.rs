//! A member whose hub says anything, and then hangs up.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use hydrant_boot::{Bootstrap, Role, Scope};

use super::{check_plan, encoded, framed, jobs, say};
use crate::marks::mark;
use crate::script::{step, steps};

/// A step is a message, of the step's kind.
pub fn run(input: &[u8]) {
    let pair = || UnixStream::pair().expect("there are descriptors");
    let ((hub, line), (_hub, hotline)) = (pair(), pair());
    steps(input).for_each(|it| say(&hub, &framed(&[&[it.kind], it.body].concat())));
    hub.shutdown(Shutdown::Write).expect("it is connected");
    let Ok(mut member) = Bootstrap::over(line.into(), hotline.into()) else {
        return mark("welcome refused");
    };
    mark("welcomed");
    assert!(member.member() < member.plan().members());
    check_plan(member.plan());
    for _ in 0..4 {
        member.begin(Scope::Members, "fuzz", b"own").expect("the last exchange is over");
        match member.poll() {
            Ok(all) => assert!(all.is_some(), "it waits for a hub that has hung up"),
            Err(error) => return assert!(!error.to_string().is_empty()),
        }
        mark("answered");
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let failures = [
        step(1, 0, &[]),
        step(3, 0, &encoded(&[(Role::Rank(0), "a"), (Role::Engine(1), "b")])),
        step(4, 0, &encoded(&(Role::Rank(1), "fuzz"))),
    ];
    let seed = |((hosts, settings), failure): (_, &Vec<u8>)| {
        let facts = (1_u64, 2_u64, false, false);
        let welcome = step(0, 0, &encoded(&("release", 1_u32, hosts, settings, facts)));
        [welcome, step(2, 0, &encoded(&vec![b"one".to_vec(); 3])), failure.clone()].concat()
    };
    jobs().into_iter().zip(failures.iter().cycle()).map(seed).collect()
}
