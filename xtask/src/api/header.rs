//! Lists the macros and declarations of `warpheap.h`, as each CUDA compiler sees them.

use anyhow::Result;
use xshell::cmd;

use super::{Listing, one_line};
use crate::shell;

const COMPILERS: [(&str, &[&str]); 2] = [("nvcc", &[]), ("nvrtc", &["-D__CUDACC_RTC__"])];

pub fn list(header: &str) -> Result<Listing> {
    // The toolkit's headers need not be installed, so each stands as a declaration of its own.
    let stand_in = |line: &str| match line.strip_prefix("#include <") {
        Some(name) => format!("includes <{name};\n"),
        None => format!("{line}\n"),
    };
    let (sh, header) = (shell()?, header.lines().map(stand_in).collect::<String>());
    let mut listing = Listing::new();
    for (compiler, flags) in COMPILERS {
        let text = cmd!(sh, "cc -E -P -dD -undef -nostdinc -D__CUDACC__ {flags...} -x c -")
            .stdin(&header)
            .read()?;
        let (macros, code): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with('#'));
        let macros = macros.into_iter().filter(|line| !line.starts_with("#define _"));
        let facts = macros.map(one_line).chain(declarations(&code.join(" ")));
        listing.extend(facts.map(|fact| format!("{compiler}: {fact}")));
    }
    Ok(listing)
}

/// Those of `warpheap/host.h`, which NVRTC does not see.
pub fn list_host_calls() -> Result<Listing> {
    let header = shell()?.read_file("bindings/cpp/include/warpheap/host.h")?;
    let listing =
        list(&header.replace("#include \"generated.h\"", "").replace("#pragma once", ""))?;
    Ok(listing.into_iter().filter(|fact| fact.starts_with("nvcc") && fact.contains('(')).collect())
}

/// Without the bodies of functions.
fn declarations(code: &str) -> Vec<String> {
    const C_LINKAGE: &str = "extern \"C\"";
    let (mut found, mut linkage, mut depth_in_body) = (Vec::new(), "", 0);
    for piece in code.split_inclusive([';', '{', '}']) {
        let (text, end) = piece.split_at(piece.trim_end_matches([';', '{', '}']).len());
        let text = one_line(text);
        match (depth_in_body, end) {
            (0, "{") if text == C_LINKAGE => linkage = C_LINKAGE,
            (0, "}") => linkage = "",
            (depth, _) => {
                if depth == 0 && !text.is_empty() {
                    found.push(one_line(&format!("{linkage} {text}")));
                }
                depth_in_body += i32::from(end == "{") - i32::from(end == "}");
            }
        }
    }
    found
}

#[test]
fn conditions_and_linkage_count_and_comments_and_bodies_do_not() {
    let header = "#define LEAST 512 // bytes\nextern \"C\" {\nvoid*\n  get(int size);\n}\n\
        #ifndef __CUDACC_RTC__\n#include <absent.h>\nint init() { if (1) { return 0; } }\n#endif\n";
    let expected = "nvcc: #define LEAST 512
        nvcc: extern \"C\" void* get(int size)
        nvcc: includes <absent.h>
        nvcc: int init()
        nvrtc: #define LEAST 512
        nvrtc: extern \"C\" void* get(int size)";
    assert_eq!(list(header).unwrap(), super::listing(expected));
}
