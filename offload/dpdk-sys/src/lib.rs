//! A burst-level binding to the system's DPDK, loaded at run time.
