//! Writes the vocabulary as tables that are used where they lie in the binary. See `src/vocabulary.rs`.

use std::{env, fs, io, path::PathBuf};

#[path = "src/slots.rs"]
mod slots;

/// The tokens of `o200k_base`, without its special ones.
const TOKENS: u32 = 199_998;

fn main() -> io::Result<()> {
    let tokenizer = tiktoken::get_encoding("o200k_base").expect("its feature is on");
    let mut bytes = Vec::new();
    let mut ends = vec![0];
    let mut table = vec![slots::EMPTY; slots::COUNT];
    for rank in 0..TOKENS {
        let token = tokenizer.decode(&[rank]);
        let free = slots::for_token(&token).find(|slot| table[*slot] == slots::EMPTY);
        table[free.expect("there are more slots than tokens")] = rank;
        bytes.extend(token);
        ends.push(bytes.len() as u32);
    }

    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    let little_endian = |numbers: Vec<u32>| Vec::from_iter(numbers.into_iter().flat_map(u32::to_le_bytes));
    fs::write(folder.join("bytes"), bytes)?;
    fs::write(folder.join("ends"), little_endian(ends))?;
    fs::write(folder.join("slots"), little_endian(table))?;
    println!("cargo::rerun-if-changed=src/slots.rs");
    Ok(())
}
