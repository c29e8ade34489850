//! Writes the C header of libfilcrypto to the file named by the first argument.

// Linking the crate is what registers its exports with safer-ffi.
extern crate filcrypto;

fn main() -> anyhow::Result<()> {
    let path = std::env::args_os()
        .nth(1)
        .ok_or_else(|| anyhow::anyhow!("usage: header FILE"))?;
    safer_ffi::headers::builder().to_file(path)?.generate()?;
    Ok(())
}
