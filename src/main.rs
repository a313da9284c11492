// The system's allocator took a fifth of the time of a large request.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    juju_access_gateway::run()
}
