//! The parts of libfabric's headers that are used, under their own names.
//!
//! A structure that libfabric allocates is mirrored only as far as its last field that is used.
//! `tests/layout.rs` compares every field and constant with the system's headers.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;

use libc::iovec;

macro_rules! constants {
    ($($name:ident: $kind:ty = $value:expr;)*) => {
        $(pub(crate) const $name: $kind = $value;)*
        /// Each constant's name and value.
        pub const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name as u64)),*];
    };
}

macro_rules! structures {
    ($($name:ident { $($field:ident: $kind:ty),* $(,)? })*) => {
        $(#[derive(Clone, Copy)]
        #[repr(C)]
        pub(crate) struct $name { $(pub $field: $kind),* })*
        /// Each field's structure, name, offset and size.
        pub const FIELDS: &[(&str, &str, usize, usize)] = &[$($(
            (stringify!($name), stringify!($field), offset_of!($name, $field), size_of::<$kind>())
        ),*),*];
    };
}

/// Any pointer that is only passed on, or a function that is never called.
pub(crate) type Opaque = *mut c_void;

constants! {
    FI_MSG: u64 = 1 << 1;
    FI_RMA: u64 = 1 << 2;
    FI_READ: u64 = 1 << 8;
    FI_WRITE: u64 = 1 << 9;
    FI_RECV: u64 = 1 << 10;
    FI_SEND: u64 = 1 << 11;
    FI_REMOTE_READ: u64 = 1 << 12;
    FI_REMOTE_WRITE: u64 = 1 << 13;
    FI_COMPLETION: u64 = 1 << 24;
    FI_DELIVERY_COMPLETE: u64 = 1 << 28;
    FI_CONTEXT2: u64 = 1 << 52;
    FI_LOCAL_MR: u64 = 1 << 55;
    FI_SOURCE: u64 = 1 << 57;
    FI_CONTEXT: u64 = 1 << 59;
    FI_ADDR_UNSPEC: u64 = u64::MAX;
    FI_MR_BASIC: c_int = 1;
    FI_MR_LOCAL: c_int = 1 << 2;
    FI_MR_VIRT_ADDR: c_int = 1 << 4;
    FI_MR_ALLOCATED: c_int = 1 << 5;
    FI_MR_PROV_KEY: c_int = 1 << 6;
    FI_MR_ENDPOINT: c_int = 1 << 9;
    FI_SOCKADDR: u32 = 1;
    FI_SOCKADDR_IB: u32 = 4;
    FI_EP_RDM: c_int = 3;
    FI_THREAD_DOMAIN: c_int = 3;
    FI_PROGRESS_MANUAL: c_int = 2;
    FI_RM_ENABLED: c_int = 2;
    FI_CQ_FORMAT_MSG: c_int = 2;
    FI_WAIT_NONE: c_int = 0;
    FI_WAIT_FD: c_int = 3;
    FI_GETWAIT: c_int = 5;
    FI_ENABLE: c_int = 6;
    FI_EAGAIN: isize = 11;
    FI_EAVAIL: isize = 259;
}

structures! {
    fi_info {
        next: *mut fi_info, caps: u64, mode: u64, addr_format: u32, src_addrlen: usize,
        dest_addrlen: usize, src_addr: Opaque, dest_addr: Opaque, handle: Opaque,
        tx_attr: *mut fi_tx_attr, rx_attr: *mut fi_rx_attr, ep_attr: *mut fi_ep_attr,
        domain_attr: *mut fi_domain_attr, fabric_attr: *mut fi_fabric_attr,
    }
    fi_tx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, inject_size: usize,
        size: usize, iov_limit: usize, rma_iov_limit: usize,
    }
    fi_rx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64,
        total_buffered_recv: usize, size: usize,
    }
    fi_ep_attr { r#type: c_int, protocol: u32, protocol_version: u32, max_msg_size: usize }
    fi_domain_attr {
        domain: Opaque, name: *mut c_char, threading: c_int, control_progress: c_int,
        data_progress: c_int, resource_mgmt: c_int, av_type: c_int, mr_mode: c_int,
        mr_key_size: usize,
    }
    fi_fabric_attr { fabric: Opaque, name: *mut c_char, prov_name: *mut c_char }
    fi_av_attr {
        r#type: c_int, rx_ctx_bits: c_int, count: usize, ep_per_node: usize, name: Opaque,
        map_addr: Opaque, flags: u64,
    }
    fi_cq_attr {
        size: usize, flags: u64, format: c_int, wait_obj: c_int, signaling_vector: c_int,
        wait_cond: c_int, wait_set: Opaque,
    }
    fi_cq_msg_entry { op_context: Opaque, flags: u64, len: usize }
    fi_rma_iov { addr: u64, len: usize, key: u64 }
    fi_msg_rma {
        msg_iov: *const iovec, desc: *mut Opaque, iov_count: usize, addr: u64,
        rma_iov: *const fi_rma_iov, rma_iov_count: usize, context: Opaque, data: u64,
    }

    fid { fclass: usize, context: Opaque, ops: *const fi_ops }
    fid_fabric { fid: fid, ops: *const fi_ops_fabric }
    fid_domain { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr }
    fid_av { fid: fid, ops: *const fi_ops_av }
    fid_cq { fid: fid, ops: *const fi_ops_cq }
    fid_mr { fid: fid, mem_desc: Opaque, key: u64 }
    fid_ep {
        fid: fid, ops: Opaque, cm: *const fi_ops_cm, msg: *const fi_ops_msg,
        rma: *const fi_ops_rma,
    }

    fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut fid) -> c_int,
        bind: unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut fid, c_int, Opaque) -> c_int,
    }
    fi_ops_fabric {
        size: usize,
        domain: Open<fid_fabric, fi_info, fid_domain>,
        passive_ep: Opaque, eq_open: Opaque, wait_open: Opaque,
        trywait: unsafe extern "C" fn(*mut fid_fabric, *mut *mut fid, c_int) -> c_int,
    }
    fi_ops_domain {
        size: usize,
        av_open: Open<fid_domain, fi_av_attr, fid_av>,
        cq_open: Open<fid_domain, fi_cq_attr, fid_cq>,
        endpoint: Open<fid_domain, fi_info, fid_ep>,
    }
    fi_ops_mr {
        size: usize,
        reg: unsafe extern "C" fn(
            *mut fid, Opaque, usize, u64, u64, u64, u64, *mut *mut fid_mr, Opaque,
        ) -> c_int,
    }
    fi_ops_av {
        size: usize,
        insert: unsafe extern "C" fn(*mut fid_av, *const u8, usize, *mut u64, u64, Opaque) -> c_int,
    }
    fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_msg_entry, usize) -> isize,
        readfrom: Opaque,
        readerr: unsafe extern "C" fn(*mut fid_cq, Opaque, u64) -> isize,
    }
    fi_ops_cm {
        size: usize, setname: Opaque,
        getname: unsafe extern "C" fn(*mut fid, *mut u8, *mut usize) -> c_int,
    }
    fi_ops_msg {
        size: usize, recv: Message, recvv: Opaque, recvmsg: Opaque,
        send: Message, sendv: Opaque, sendmsg: Opaque,
        inject: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, u64) -> isize,
    }
    fi_ops_rma {
        size: usize, read: Opaque, readv: Opaque, readmsg: Access,
        write: Opaque, writev: Opaque, writemsg: Access,
    }
}

pub(crate) type Open<Parent, Attributes, Child> =
    unsafe extern "C" fn(*mut Parent, *mut Attributes, *mut *mut Child, Opaque) -> c_int;
type Message = unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Opaque, u64, Opaque) -> isize;
type Access = unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize;
