//! The stock image, which has no native handlers and runs eBPF ones.
#![no_std]
#![no_main]

hydrant_firmware::image!(hydrant_firmware::Virt, []);
