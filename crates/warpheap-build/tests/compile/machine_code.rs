//! Fat binaries.

use warpheap_build::Error;

use crate::probe::{compile, kernel, write};

/// The kind and the architecture of each image: 1 is PTX, and 2 machine code.
fn images(fatbin: &[u8]) -> Vec<(u16, u32)> {
    let number = |at: usize| u32::from_le_bytes(fatbin[at..at + 4].try_into().unwrap());
    assert_eq!(number(0), 0xBA55_ED50);
    let next = |&at: &usize| {
        Some(at + (number(at + 4) + number(at + 8)) as usize).filter(|&it| it < fatbin.len())
    };
    std::iter::successors(Some(16), next).map(|at| (number(at) as u16, number(at + 28))).collect()
}

#[test]
fn a_module_has_the_machine_code_that_was_asked_for_and_its_ptx() {
    let build = |value, gpus: &[&str]| {
        let kernels =
            write("machine code", &kernel("work", "place: &mut u32", &format!("*place = {value}")));
        compile(&kernels.machine_code(gpus.iter().copied()))
    };
    let both = build(1, &["sm_80", "sm_90"]).unwrap();
    assert_eq!(images(both.module()), [(2, 80), (2, 90), (1, 75)]);
    assert_eq!(images(build(1, &["sm_90"]).unwrap().module()), [(2, 90), (1, 75)]);
    let plain = build(1, &[]).unwrap();
    assert_eq!(plain.module(), plain.text().as_bytes());

    // The PTX comes last, so this is the machine code.
    let [old, new] = [1, 2].map(|value| build(value, &["sm_90"]).unwrap().module().to_vec());
    let length = u32::from_le_bytes(old[24..28].try_into().unwrap()) as usize;
    assert_ne!(old[..length], new[..length]);

    for name in ["sm_91", "../sm_90", ""] {
        let error = build(1, &[name]).unwrap_err();
        assert!(matches!(error, Error::UnknownArchitecture { .. }), "{name}: {error}");
    }
    let too_old = write("machine code", "").architecture("sm_90").machine_code(["sm_80"]);
    let error = compile(&too_old).unwrap_err();
    assert!(
        matches!(error, Error::MachineCode { .. }) && error.to_string().contains("ptxas"),
        "{error}"
    );
}
