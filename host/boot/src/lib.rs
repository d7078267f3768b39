//! Settings, layout and bootstrap of a Hydrant job.
