//! Lists the functions that `warpheap.ptx` exports, and the oldest GPU that it runs on.

use super::{Listing, one_line};

pub fn list(ptx: &str) -> Listing {
    let code = ptx.lines().map(|line| line.split("//").next().unwrap_or_default());
    let target = code.clone().filter(|line| line.starts_with(".target")).map(one_line);
    let code = code.collect::<Vec<_>>().join(" ");
    let exports = code.split(".visible").skip(1).filter_map(|rest| rest.split(['{', ';']).next());
    let functions = exports.filter(|head| head.contains('(')).map(signature);
    functions.chain(target).collect()
}

/// Leaves out the parameters' names, and the hints that the optimiser adds to pointers.
fn signature(head: &str) -> String {
    let spaced = head.replace('(', " ( ").replace(')', " ) ").replace(',', " , ");
    let (mut words, mut kept, mut is_in_list) = (spaced.split_whitespace(), Vec::new(), false);
    while let Some(word) = words.next() {
        match word {
            "(" | ")" => is_in_list = word == "(",
            ".ptr" => {
                words.by_ref().find(|word| !word.starts_with('.'));
                continue;
            }
            ".param" => continue,
            name if is_in_list && name.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                kept.extend(name.find('[').map(|length| &name[length..]));
                continue;
            }
            _ => {}
        }
        kept.push(word);
    }
    kept.join(" ").replace("( ", "(").replace(" )", ")").replace(" ,", ",")
}

#[test]
fn exports_are_listed_by_name_and_parameter_types() {
    let ptx = ".target sm_75\n.func hidden(.param .b64 a) { }\n\
        .visible .func (.param .b64 func_retval0) get( // .visible\n.param .b64 .ptr .align 1 a,\n\
        .param .align 8 .b8 b[16]\n)\n{ ret; }\n.visible .func put();\n.visible .global .u32 x;";
    let expected = ".target sm_75\n.func (.b64) get (.b64, .align 8 .b8 [16])\n.func put ()";
    assert_eq!(list(ptx), super::listing(expected));
}
