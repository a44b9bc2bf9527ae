fn main() -> std::process::ExitCode {
    rollguard::main()
}
