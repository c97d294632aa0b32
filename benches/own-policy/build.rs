//! Compiles the benchmark kernels for the policy.

fn main() {
    let kernels = warpheap_build::Kernels::new("../../kernels/own-policy").feature("bench");
    kernels.machine_code(option_env!("WARPHEAP_GPU")).write_to_out_dir("slots");
}
