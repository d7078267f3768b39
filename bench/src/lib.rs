//! Hydrant's benchmarks, beside floors and peers.
