fn main() -> std::process::ExitCode {
    instan::stan_fmt()
}
