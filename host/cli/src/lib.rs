//! The hydrant command.
