fn main() -> std::process::ExitCode {
    rollguard::main()
}

/// `scripts/package` reads the version from this stamp, since it cannot run a binary for another architecture.
#[used]
static VERSION_STAMP: &str = concat!("@(#)rollguard ", env!("CARGO_PKG_VERSION"), "\0");
