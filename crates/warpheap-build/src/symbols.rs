//! The names of a module's functions, as their authors know them.

pub struct Origin {
    pub function: String,
    pub crate_name: String,
}

/// A name that is not mangled, such as a kernel's, is taken to be the kernel crate's.
pub fn origin(symbol: &str, kernel_crate: &str) -> Origin {
    let Ok(path) = rustc_demangle::try_demangle(symbol) else {
        return Origin { function: symbol.into(), crate_name: kernel_crate.into() };
    };
    let function = format!("{path:#}");
    let before_colons = function.split("::").next().unwrap_or_default();
    let crate_name = before_colons.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next();
    Origin { crate_name: crate_name.unwrap_or_default().into(), function }
}

#[test]
fn the_crate_is_the_first_that_a_path_names() {
    for (symbol, function, crate_name) in [
        ("work", "work", "kernels"),
        ("_ZN4libm4math3sin17h0123456789abcdefE", "libm::math::sin", "libm"),
        ("_RNvXC3dephNtC3dep5Trait4call", "<u8 as dep::Trait>::call", "dep"),
    ] {
        let found = origin(symbol, "kernels");
        assert_eq!((found.function.as_str(), found.crate_name.as_str()), (function, crate_name));
    }
}
