fn main() {
    warpheap_build::Kernels::dependency("starter-kernels").write_to_out_dir("kernels.ptx");
}
