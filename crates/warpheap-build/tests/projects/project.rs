//! A project to build. All share their target folders, and are offline with vendored sources.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

pub const PANIC_HANDLER: &str = "#[cfg(target_arch = \"nvptx64\")] #[panic_handler]
    fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }\n";
pub const PTX: &str = r#"include_str!(concat!(env!("OUT_DIR"), "/k.ptx"))"#;
pub const BUILDER: &str = "[build-dependencies]\nwarpheap-build = '0'\n";

/// Kernels that have the version of their warpheap, as `warpheap_0_1_0`, in their PTX.
pub fn versioned_kernels() -> String {
    format!("#![no_std]\n{PANIC_HANDLER}#[cfg(target_arch = \"nvptx64\")] warpheap::mark!();\n")
}

pub fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2024'\n{rest}")
}

pub fn script(kernels: &str) -> String {
    format!("fn main() {{ warpheap_build::Kernels::{kernels}.write_to_out_dir(\"k.ptx\") }}")
}

pub fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("projects")
}

/// Stands for crates.io.
pub fn vendor() -> PathBuf {
    scratch().join("vendor")
}

pub struct Project {
    pub folder: PathBuf,
    pub variables: Vec<(&'static str, &'static str)>,
}

impl Project {
    pub fn empty(name: &str) -> Self {
        static SET_UP: Once = Once::new();
        SET_UP.call_once(set_up);
        let folder = scratch().join(name);
        _ = fs::remove_dir_all(&folder);
        Self { folder, variables: Vec::new() }
    }

    /// A program that prints the PTX of `./kernels`, a crate with a workspace of its own.
    pub fn new(name: &str, dependencies: &str, kernels_dependencies: &str) -> Self {
        let project = Self::empty(name);
        let tables = |dependencies| format!("[workspace]\n[dependencies]\n{dependencies}\n");
        project.write("Cargo.toml", &manifest(name, &(tables(dependencies) + BUILDER)));
        project.write("build.rs", &script("new(\"kernels\")"));
        project.write("src/main.rs", &format!("fn main() {{ print!(\"{{}}\", {PTX}) }}"));
        let kernels = manifest(&format!("{name}-kernels"), &tables(kernels_dependencies));
        project.write("kernels/Cargo.toml", &kernels);
        project.write("kernels/src/lib.rs", &versioned_kernels());
        project
    }

    pub fn write(&self, file: &str, text: &str) {
        write(&self.folder.join(file), text);
    }

    pub fn edit(&self, file: &str, before: &str, after: &str) {
        let text = fs::read_to_string(self.folder.join(file)).unwrap();
        assert!(text.contains(before), "{file} lacks {before}");
        self.write(file, &text.replace(before, after));
    }

    /// Returns whether it succeeded, and all that it printed. Quotes are as in a shell.
    pub fn attempt(&self, line: &str) -> (bool, String) {
        let parts = line.split('"').enumerate();
        let mut words = parts.flat_map(|(index, part)| match index % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        let program = words.next().map(|it| if it == "cargo" { env!("CARGO") } else { it });
        let output = Command::new(program.unwrap())
            .args(words)
            .current_dir(&self.folder)
            .env("PWD", &self.folder)
            // With nothing downloaded, a build that needs more than was vendored fails.
            .env("CARGO_HOME", scratch().join("home"))
            .env("CARGO_NET_OFFLINE", "true")
            .env("CARGO_TERM_COLOR", "never")
            .env("CARGO_TARGET_DIR", scratch().join("target"))
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("WARPHEAP_TARGET_DIR", scratch().with_file_name("kernels"))
            .envs(self.variables.clone())
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.success(), printed)
    }

    #[track_caller]
    pub fn succeeds(&self, line: &str, expected: &str) -> String {
        let (succeeded, printed) = self.attempt(line);
        assert!(succeeded && printed.contains(expected), "`{line}` lacks {expected}:\n{printed}");
        printed
    }

    #[track_caller]
    pub fn fails(&self, line: &str, expected: &str) -> String {
        let (succeeded, printed) = self.attempt(line);
        assert!(!succeeded && printed.contains(expected), "`{line}` lacks {expected}:\n{printed}");
        printed
    }

    /// Runs the command starting with `start` that an error has advised.
    #[track_caller]
    pub fn follow(&self, error: &str, start: &str) {
        let advice = error.split('`').find(|part| part.starts_with(start));
        self.succeeds(advice.unwrap_or_else(|| panic!("no `{start}` in:\n{error}")), "");
    }

    /// Takes warpheap back to 0.1.0. With vendored sources, Cargo ignores `--precise`.
    pub fn downgrade(&self, lock_file: &str) {
        let [new, old] = ["0.1.1", "0.1.0"].map(|it| format!("\"warpheap\"\nversion = \"{it}\""));
        self.edit(lock_file, &new, &old);
    }

    /// Commits every file, and returns the commit.
    pub fn commit(&self) -> String {
        self.succeeds("git init --quiet", "");
        self.succeeds("git add .", "");
        let settings = "-c user.name=test -c user.email= -c commit.gpgsign=false";
        self.succeeds(&format!("git {settings} commit --quiet --message=Change"), "");
        self.succeeds("git rev-parse HEAD", "").trim().into()
    }

    /// A dependency on this project's git repository.
    pub fn as_git(&self) -> String {
        format!("{{ git = 'file://{}' }}", self.folder.display())
    }

    /// It builds without compiling, once a lock file that the first build wrote has been seen.
    #[track_caller]
    pub fn settles(&self) {
        self.succeeds("cargo build", "");
        self.succeeds("cargo build", "");
        let printed = self.succeeds("cargo build --verbose", "");
        assert!(!printed.contains("Compiling"), "nothing had changed:\n{printed}");
    }
}

/// A stand-in for warpheap, whose `mark!` puts `warpheap_MARK` in the PTX.
pub fn write_warpheap(folder: &Path, version: &str, mark: &str) {
    write(&folder.join("Cargo.toml"), &manifest("warpheap", "").replace("0.1.0", version));
    let item = format!("#[unsafe(no_mangle)] pub fn warpheap_{mark}() {{}}");
    let source = format!("#![no_std] #[macro_export] macro_rules! mark {{ () => {{ {item} }} }}");
    write(&folder.join("src/lib.rs"), &source);
}

/// Makes a package in the vendor folder one that Cargo takes.
pub fn release(folder: &Path) {
    write(&folder.join(".cargo-checksum.json"), r#"{"files": {}, "package": null}"#);
}

fn set_up() {
    let builder = format!("warpheap-build.path = '{}'\n", env!("CARGO_MANIFEST_DIR"));
    let seed = scratch().with_file_name("seed");
    let tables = format!("[workspace]\n[dependencies]\n{builder}");
    write(&seed.join("Cargo.toml"), &manifest("seed", &tables));
    write(&seed.join("src/lib.rs"), "");
    // Some runners give each test a process.
    let turn = File::create(seed.join("turn")).unwrap();
    turn.lock().unwrap();
    let output = Command::new(env!("CARGO"))
        .args(["vendor", "--versioned-dirs", "--no-delete", "--respect-source-config"])
        .arg(vendor())
        .current_dir(&seed)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    for version in ["0.1.0", "0.1.1"] {
        let folder = vendor().join(format!("warpheap-{version}"));
        write_warpheap(&folder, version, &version.replace('.', "_"));
        release(&folder);
    }
    let sources = "[source]\ncrates-io.replace-with = 'vendor'\nvendor.directory = 'vendor'\n";
    write(&scratch().join(".cargo/config.toml"), &format!("{sources}[patch.crates-io]\n{builder}"));
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    if !fs::read_to_string(path).is_ok_and(|old| old == text) {
        fs::write(path, text).unwrap();
    }
}
