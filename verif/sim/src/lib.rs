//! Hydrant's core on a seeded lossy network and a pretend clock.
