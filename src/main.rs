fn main() -> std::process::ExitCode {
    juju_access_gateway::run()
}
