//! Misuse of drafts that ends or could end a job, each in a job of one rank.

use hydrant::{Cause, Job};

#[test]
fn a_draft_that_outlives_a_scope_stops_the_job() {
    let job = Job::join().unwrap();
    let handler = job.on_request(|_| panic!("nothing may run any more")).unwrap();
    let bound = job.bind(vec![7u8; 4096], None).unwrap();
    let (mut buffer, mut draft) = (vec![0; 4096], None);
    let ended = job.scope(|group| {
        group.get(bound.start(), &mut buffer)?;
        draft = Some(job.prepare_medium(0, 0, 0)?);
        Ok(())
    });
    assert_eq!(ended.unwrap_err().cause(), &Cause::InHandler);

    buffer.fill(1);
    assert_eq!(draft.unwrap().commit(handler, &[], 0).unwrap_err().cause(), &Cause::Poisoned);
    assert_eq!(job.poll().unwrap_err().cause(), &Cause::Poisoned);
    assert_eq!(buffer, [1; 4096]);
}

#[test]
fn a_long_cannot_be_redirected_out_of_its_segment() {
    let job = Job::join().unwrap();
    let (table, handler) = (job.attach::<u8>(4).unwrap(), job.on_request(|_| {}).unwrap());
    let mut draft = job.prepare_long(table.at(0, 1), 0, 2).unwrap();
    let refused = draft.redirect(table.at(0, 0) - 1).unwrap_err();
    assert!(matches!(refused.cause(), Cause::OutOfBounds { .. }), "{refused}");

    draft.payload().copy_from_slice(&[5, 6]);
    draft.commit(handler, &[], 2).unwrap();
    job.finish().unwrap();
    assert_eq!(table.to_vec(), [0, 5, 6, 0]);
}
