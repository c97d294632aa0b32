//! Compiles PTX to machine code with the CUDA toolkit, and packs both into one file for the driver.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::{Error, tools};

/// Where the toolkit's programs are looked for, after `PATH`.
pub const TOOLKIT_VARIABLE: &str = "CUDA_PATH";
const USUAL_TOOLKIT: &str = "/usr/local/cuda";

/// A fat binary of `ptx`, which is for the architecture `oldest`, and of machine code for `gpus`.
///
/// It takes long, so the latest result stays in `folder`.
pub fn pack(ptx: &str, oldest: &str, gpus: &[String], folder: &Path) -> Result<Vec<u8>, Error> {
    let (ptxas, fatbinary) = (program("ptxas")?, program("fatbinary")?);
    let source =
        ptx.to_owned() + &format!("// {:?}\n", run(Command::new(&ptxas).arg("--version"))?);
    fs::create_dir_all(folder).map_err(Error::at(folder))?;
    let _turn = tools::wait_for_turn(&folder.with_extension("lock"))?;
    let (input, output) = (folder.join("module.ptx"), folder.join("module.fatbin"));
    if !fs::read_to_string(&input).is_ok_and(|old| old == source) {
        _ = fs::remove_dir_all(folder);
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&input, source))
            .map_err(Error::at(&input))?;
    }

    let mut packer = Command::new(fatbinary);
    packer.current_dir(folder).args(["-64", "--compress-all", "--create=module.fatbin"]);
    for gpu in gpus {
        let cubin = format!("{gpu}.cubin");
        if !folder.join(&cubin).exists() {
            let mut assembler = Command::new(&ptxas);
            assembler.current_dir(folder).args([
                "module.ptx",
                "-o",
                "unfinished",
                "--gpu-name",
                gpu,
            ]);
            run(&mut assembler)?;
            fs::rename(folder.join("unfinished"), folder.join(&cubin))
                .map_err(Error::at(folder))?;
        }
        packer.arg(image("elf", gpu, &cubin));
    }
    run(packer.arg(image("ptx", oldest, "module.ptx")))?;
    fs::read(&output).map_err(Error::at(output))
}

fn image(kind: &str, architecture: &str, file: &str) -> String {
    format!("--image3=kind={kind},sm={},file={file}", architecture.trim_start_matches("sm_"))
}

fn program(name: &'static str) -> Result<PathBuf, Error> {
    let toolkit = PathBuf::from(env::var_os(TOOLKIT_VARIABLE).unwrap_or(USUAL_TOOLKIT.into()));
    let found = which::which(name).or_else(|_| which::which(toolkit.join("bin").join(name)));
    found.map_err(|_| Error::MissingToolkit { program: name })
}

fn run(command: &mut Command) -> Result<String, Error> {
    let output = tools::run(command)?;
    let printed = tools::text(&[output.stdout, output.stderr].concat());
    match output.status.success() {
        true => Ok(printed),
        false => Err(Error::MachineCode { output: printed }),
    }
}
