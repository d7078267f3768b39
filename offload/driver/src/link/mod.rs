//! The links that carry frames between processes.
