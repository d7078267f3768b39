//! The mirror of libfabric's structures agrees with its headers. `CPATH` can name other headers.

use std::fmt::Write;
use std::process::Command;

use hydrant_libfabric_sys::Context;
use hydrant_libfabric_sys::abi::{CONSTANTS, FIELDS};

#[test]
fn every_field_and_constant_is_as_in_the_headers() {
    let mut source = String::new();
    for header in ["fabric", "fi_cm", "fi_domain", "fi_endpoint", "fi_errno", "fi_rma"] {
        writeln!(source, "#include <rdma/{header}.h>").unwrap();
    }
    let mut claim = |claim: String| writeln!(source, "_Static_assert({claim}, \"\");").unwrap();
    for (name, value) in CONSTANTS {
        claim(format!("(uint64_t){name} == {value}u"));
    }
    for (name, field, offset, size) in FIELDS {
        let field = field.trim_start_matches("r#");
        claim(format!("offsetof(struct {name}, {field}) == {offset}"));
        claim(format!("sizeof(((struct {name} *)0)->{field}) == {size}"));
    }
    // These are made on this side, so they have to be whole.
    for whole in ["fi_av_attr", "fi_cq_attr", "fi_cq_msg_entry", "fi_rma_iov", "fi_msg_rma"] {
        let (.., offset, size) = FIELDS.iter().rfind(|field| field.0 == whole).unwrap();
        claim(format!("sizeof(struct {whole}) == {}", offset + size));
    }
    claim(format!("sizeof(struct fi_context2) == {}", size_of::<Context>()));
    claim("offsetof(struct fi_cq_err_entry, op_context) == 0".into());
    claim("sizeof(struct fi_cq_err_entry) <= 32 * sizeof(void *)".into());

    let path = format!("{}/libfabric-layout.c", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, source).unwrap();
    // 2.x marks the old registration modes as deprecated, with a pragma that only `-w` quiets.
    let output = Command::new("timeout").args(["120", "cc", "-w", "-fsyntax-only", &path]).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
