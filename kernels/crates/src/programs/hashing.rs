//! sha2, crc32fast, xxhash-rust and base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256, Sha512};
use xxhash_rust::xxh3::xxh3_128;

use crate::Trial;

pub fn run(trial: &mut Trial) {
    let bytes = trial.some(1500, |it| it.u8(..));
    trial.note((Sha256::digest(&bytes), Sha512::digest(&bytes)));
    trial.note((crc32fast::hash(&bytes), xxh3_128(&bytes)));
    let text = BASE64_STANDARD.encode(&bytes);
    trial.note((BASE64_STANDARD.decode(&text).ok(), text));
}
