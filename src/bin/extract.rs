fn main() -> std::process::ExitCode {
    trailgate::standalone::main(trailgate::standalone::Role::Extract)
}
