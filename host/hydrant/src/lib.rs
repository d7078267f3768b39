//! Active Messages and one-sided communication for PGAS runtimes.
