//! What drives Hydrant's core under Linux: links, shared memory and the engine's loop.

pub mod link;
