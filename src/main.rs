fn main() -> std::process::ExitCode {
    instan::main()
}
