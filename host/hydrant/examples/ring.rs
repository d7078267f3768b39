//! Each rank writes to the next, then asks it for a sum.
//!
//! `hydrant run -n 4 --link dpdk --progress engine -- target/release/examples/ring`

use hydrant::Job;

fn main() -> hydrant::Result<()> {
    let job = Job::join()?;
    let next = (job.rank() + 1) % job.ranks();

    // One-sided: the target's program takes no part.
    let numbers = job.attach::<u32>(4)?;
    job.put(numbers.at(next, 0), &[job.rank() + 1; 3])?;

    // An Active Message: a handler runs at the target, and may reply once.
    let (mine, also_mine) = (numbers.clone(), numbers.clone());
    let store = job.on_reply(move |reply| mine.local()[3].set(reply.args()[0]))?;
    let sum = job.on_request(move |request| {
        let total = also_mine.local()[..3].iter().map(|cell| cell.get()).sum();
        request.reply_short(store, &[total]).unwrap();
    })?;
    job.request_short(next, sum, &[])?;
    job.wait_until(|| numbers.local()[3].get() != 0)?;

    println!("rank {} put {} into rank {next}", job.rank(), numbers.local()[3].get());
    job.finish()
}
