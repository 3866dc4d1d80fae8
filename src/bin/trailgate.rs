fn main() -> std::process::ExitCode {
    trailgate::cli::main()
}
