//! Jobs that end early, by choice or through misuse. `endings.c` has the other half of each.

use libtest_mimic::{Failed, Trial};

use crate::jobs::Launcher::*;
use crate::jobs::Layout;
use crate::prefix::Program::*;
use crate::run::run;

const ENDINGS: &[(&str, i32, Layout)] = &[
    ("one_exits", 0, Layout(Par, Amudprun, 3, "udp", "thread")),
    ("one_exits", 3, Layout(Seq, PshmNodes, 3, "shm", "inline")),
    ("one_exits", 4, Layout(Parsync, Hydrant, 2, "dpdk", "engine")),
    ("others_away", 5, Layout(Par, Amudprun, 3, "udp", "inline")),
    ("handler", 6, Layout(Par, Gasnetrun, 3, "udp", "engine")),
    ("handler", 7, Layout(Seq, Gasnetrun, 2, "shm", "thread")),
    ("sigquit", 8, Layout(Par, Amudprun, 3, "shm", "engine")),
    ("sigquit", 9, Layout(Seq, PshmNodes, 3, "udp", "inline")),
    ("all_exit", 0, Layout(Seq, PshmNodes, 4, "shm", "thread")),
    ("all_exit", 10, Layout(Par, Hydrant, 3, "udp", "inline")),
    ("all_return", 0, Layout(Parsync, Amudprun, 3, "udp", "engine")),
    ("all_return", 11, Layout(Par, Hydrant, 2, "shm", "inline")),
    ("holding_a_lock", 13, Layout(Par, Hydrant, 2, "shm", "inline")),
    ("barrier_at_exit", 0, Layout(Par, Hydrant, 2, "udp", "inline")),
    ("one_returns", 12, Layout(Par, Amudprun, 3, "udp", "thread")),
];

/// Each with the call and the cause that its report has to name.
const MISUSES: &[[&str; 3]] = &[
    ["unregistered", "Active Message", "handler 130, which is not registered"],
    ["arity", "Active Message", "2 arguments"],
    ["reserved_index", "gex_AM_RequestShort", "5 is not the index"],
    ["two_replies", "gex_AM_ReplyShort", "one reply"],
    ["poll_in_handler", "gasnet_AMPoll", "handler"],
    ["long_medium", "gex_AM_RequestMedium", "8193"],
    ["long_outside", "gex_AM_RequestLong", "outside rank 0's segment"],
    ["two_prepares", "gex_AM_PrepareRequest", "another message"],
    ["long_commit", "gex_AM_Commit", "prepared for 8 bytes"],
    ["no_rank", "gex_RMA_PutBlocking", "no rank 2"],
    ["no_team", "gex_RMA_GetNBI", "GEX_TM_INVALID"],
    ["past_the_end", "gex_RMA_GetNB", "outside rank 0's segment"],
    ["uneven_vectors", "gex_VIS_VectorPut", "4 bytes and its source 5"],
    ["float_xor", "gex_AD_Create", "not a set of operations"],
    ["other_operation", "gex_AD_OpNB", "not made for operation"],
    ["misaligned", "gex_AD_OpNBI", "not a multiple of its size"],
    ["nested_regions", "gex_NBI_BeginAccessRegion", "do not nest"],
    ["wait_in_region", "gex_NBI_Wait", "in an access region"],
    ["wait_for_no_op", "gex_Event_Wait", "GEX_EVENT_NO_OP"],
    ["two_waits", "gex_Event_Wait", "synchronised before"],
    ["two_notifies", "gasnet_barrier_notify", "not been waited for"],
    ["no_notify", "gasnet_barrier_wait", "no barrier"],
    ["pair_barrier", "gex_Coll_BarrierNB", "not a team"],
    ["no_scratch", "gex_TM_Create", "scratch addresses"],
    ["destroy_world", "gex_TM_Destroy", "first team"],
];

fn ending(layout: Layout, name: &str, status: i32) -> Result<(), Failed> {
    let outcome = run(layout.command()?.args(["ending", name, &status.to_string()]))?;
    outcome.require(outcome.status == Some(status), "end with the status that was given")?;
    outcome.require(status != 0 || outcome.stderr.is_empty(), "end quietly")?;
    let is_right = |rank| match name {
        "sigquit" => outcome.has_said(rank, "quit") == (rank != 1),
        _ => outcome.has_said(rank, "unflushed"),
    };
    outcome.require((0..layout.2).all(is_right), "give every rank its last words")
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for &(name, status, layout) in ENDINGS {
        let group = format!("ending::{name}::{status}");
        trials.push(layout.trial(&group, move |it| ending(it, name, status)));
    }
    // On shm a call has first to get past the header's inline path.
    for link in ["shm", "udp"] {
        for &[name, call, cause] in MISUSES {
            let layout = Layout(Par, Hydrant, 2, link, "inline");
            trials.push(layout.trial(&format!("misuse::{name}"), move |it| {
                run(it.command()?.args(["misuse", name]))?.failed(&["rank 1: ", call, cause])
            }));
        }
    }
    trials.push(Layout(Par, Hydrant, 2, "udp", "inline").trial("misuse::unreadable", |it| {
        run(it.command()?.args(["misuse", "unreadable"]))?.failed(&["source", "cannot be read"])
    }));
    trials.push(Layout(Seq, Hydrant, 1, "shm", "inline").trial("misuse::before_init", |it| {
        let outcome = run(it.command()?.args(["misuse", "before_init"]))?;
        outcome.failed(&["gasnet_AMPoll", "gex_Client_Init has not been called"])
    }));
    trials.push(Layout(Seq, Hydrant, 1, "shm", "inline").trial("misuse::continue", |it| {
        let outcome = run(it.command()?.arg("legacy").env("HYDRANT_ON_FAILURE", "continue"))?;
        outcome.failed(&["gex_Client_Init", "--on-failure abort"])
    }));
    trials.push(Layout(Seq, PshmNodes, 1, "shm", "inline").trial("misuse::pshm_nodes", |it| {
        let outcome = run(it.command()?.arg("legacy").env("GASNET_PSHM_NODES", "many"))?;
        outcome.failed(&["gex_Client_Init", "GASNET_PSHM_NODES", "no number"])
    }));
    trials
}
