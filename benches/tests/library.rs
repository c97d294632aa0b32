//! The C++ kernels build, and are those that the benchmarks launch. It needs nvcc, and no GPU.

use std::process::Command;

use warpheap_bench::Subject;

#[test]
fn an_adapter_becomes_a_library_with_every_kernel() {
    let folder = tempfile::tempdir().unwrap();
    let build = |source: &str, name: &str| {
        let library = folder.path().join(name);
        let mut nvcc = Command::new("nvcc");
        nvcc.args(["-arch=compute_90", "-shared", "-Xcompiler=-fPIC", "-Werror=all-warnings"]);
        nvcc.args(["-DADAPTER=\"warpheap.cuh\"", "-I../bindings/cpp/include", "-x=cu", source]);
        assert!(nvcc.arg("-o").arg(&library).status().expect("nvcc is on the path").success());
        Subject::library(&library).map(|it| it.name()).map_err(|error| format!("{error:#}"))
    };
    assert_eq!(build("cuda/library.cu", "whole.so"), Ok("warpheap_c"));
    let error = build("/dev/null", "empty.so").unwrap_err();
    assert!(error.contains("empty.so: it was not built from benches/cuda/library.cu"), "{error}");
}
