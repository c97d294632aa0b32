#!/bin/sh
# Runs the programs of a warpheap bundle. They need an NVIDIA driver and no Rust.
set -eu
here=$(dirname "$0")
task=${1:-}
[ $# -eq 0 ] || shift

# The generated graph must have the same counts on the GPU as on CPU threads.
check_graph() {
    expected=$("$here/graph" --cpu | grep -E '^(vertices|edges|triangles) ')
    for allocator in scatter checked bump driver-malloc; do
        printed=$("$here/graph" --allocator "$allocator")
        case $printed in
        *"$expected"*) echo "graph with $allocator ... ok" ;;
        *) printf 'graph with %s ... FAILED\n%s\n' "$allocator" "$printed" && exit 1 ;;
        esac
    done
}

# Runs a command for one of the manual's programs, which must print what its comments say.
as_the_manual_says() {
    program=$1
    shift
    printed=$("$@")
    if [ "$printed" != "$(cat "$program.expected")" ]; then
        printf '%s ... FAILED\n%s\n' "$program" "$printed" && exit 1
    fi
    echo "$program ... ok"
}

check_headers() {
    if command -v nvcc >/dev/null && command -v cmake >/dev/null; then
        cmake -S "$here/bindings/cpp/tests" -B "$here/cpp" -DCMAKE_CUDA_ARCHITECTURES=native
        cmake --build "$here/cpp" --parallel
        ctest --test-dir "$here/cpp" --output-on-failure --parallel 4
        include=$here/bindings/cpp/include
        nvcc -arch=native -I "$include" "$here/c/collatz.cu" -o "$here/cpp/collatz"
        "$here/cpp/collatz"
        nvcc -arch=native -I "$include" -include warpheap/replace.h "$here/c/lists.cu" \
            -o "$here/cpp/lists"
        "$here/cpp/lists"
        for source in "$here"/manual/*.cu; do
            nvcc -arch=native -I "$include" "$source" -o "$here/cpp/manual"
            as_the_manual_says "$source" "$here/cpp/manual"
        done
    else
        echo "C++ headers: NOT RUN, since there is no nvcc or no CMake"
    fi
}

check_python() {
    export PYTHONPATH="$here/bindings/python:${PYTHONPATH:-}"
    for source in "$here"/bindings/python/tests/gpu_*.py "$here/c/ragged.py" "$here"/manual/*.py; do
        # Each needs CuPy, and some Numba, PyTorch or pyarrow.
        if ! python3 -c "import cupy; $(grep -E '^(import torch|import pyarrow|from numba )' "$source")" 2>/dev/null; then
            echo "$source: NOT RUN, since a package that it needs cannot be imported"
        elif [ -f "$source.expected" ]; then
            as_the_manual_says "$source" python3 "$source"
        else
            python3 "$source"
        fi
    done
}

# A heap that grows must serve a program under each tool that there is, and memcheck find nothing.
check_tools() {
    if ! command -v nvcc >/dev/null; then
        echo "A heap that grows under tools: NOT RUN, since there is no nvcc" && return
    fi
    nvcc -arch=native -I "$here/bindings/cpp/include" -include warpheap/replace.h \
        "$here/bindings/cpp/tests/unsized.cu" -o "$here/unsized"
    compute-sanitizer --error-exitcode 1 "$here/unsized" 512
    compute-sanitizer --error-exitcode 1 "$here/particles" --steps 20
    if command -v ncu >/dev/null; then
        ncu --clock-control none --section LaunchStats --section SpeedOfLight "$here/unsized" 512
    else
        echo "A heap that grows under Nsight Compute: NOT RUN, since there is no ncu"
    fi
}

check_examples() {
    check_graph
    # It compares the kernel's fields with the CPU's.
    seq 100000 | sed 's/.*/{"id": &, "name": "number &"}/' | "$here/fields" /dev/stdin name >/dev/null
    "$here/particles"
    "$here/particles" --checked --steps 200
    for allocator in scatter bump driver-malloc; do
        "$here/words" --allocator "$allocator" "$here/bindings/cpp/include/warpheap/host.h"
    done
}

test_collections() {
    "$here/gpu_collections" "$@"
    "$here/gpu_abort" "$@"
    "$here/gpu_device" "$@"
}

case $task in
test)
    # Side by side, since nvcc and NVRTC take much of the time.
    logs=$(mktemp -d)
    trap 'rm -r "$logs"' EXIT
    test_collections "$@" >"$logs/collections" 2>&1 &
    collections=$!
    check_examples >"$logs/examples" 2>&1 &
    examples=$!
    check_headers >"$logs/headers" 2>&1 &
    headers=$!
    check_python >"$logs/python" 2>&1 &
    python=$!
    failed=0
    "$here/gpu" "$@" || failed=1
    for job in "$collections" "$examples" "$headers" "$python"; do
        wait "$job" || failed=1
    done
    cat "$logs"/*
    "$here/gpu_driver_heap" "$@"
    # Alone, since they take much of the memory, or measure what is free.
    "$here/gpu_crates" --show-output "$@"
    "$here/gpu_reserves" "$@"
    "$here/gpu_results" --show-output --test-threads=1 "$@"
    "$here/gpu_sharing" --show-output "$@"
    exit "$failed"
    ;;
soak) "$here/gpu" --ignored --nocapture "$@" ;;
sanitize)
    check_tools
    # The tests left out provoke driver errors, take too long under the tools, or grow a heap.
    for tool in memcheck synccheck; do
        compute-sanitizer --tool "$tool" --error-exitcode 1 "$here/gpu" \
            --skip a_freed --skip change_class --skip refused_reservation --skip the_last_page \
            --skip a_resize --skip required_size --skip steady_churn --skip long_churn \
            --skip each_phase --skip a_crowd_that --skip again_and_again \
            --skip a_nearly_full --skip streams_and_host --skip elastic --skip a_spike \
            --skip grows_under --skip a_silent --skip notice_growth --skip at_its_limit \
            --skip grow_to_adds --skip as_far_as --skip double_at_once --skip cannot_grow \
            --skip takes_nothing --skip after_a_trim --skip the_limit_counts --skip into_a_hole \
            --skip spare_addresses --skip its_bound --skip a_huge_block --skip scratch "$@"
    done
    ;;
demo) "$here/graph" "$@" ;;
fields) "$here/fields" "$@" ;;
particles) "$here/particles" "$@" ;;
words) "$here/words" "$@" ;;
bench) "$here/warpheap-bench" "$@" ;;
criterion) "$here/device" --bench "$@" ;;
*)
    echo "usage: $0 test | soak | sanitize | demo [FILE] | fields FILE KEY | particles | words FILE | bench [WORKLOAD]... | criterion" >&2
    exit 2
    ;;
esac
