//! loom models of the structures that Hydrant's processes share.
