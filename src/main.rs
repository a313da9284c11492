/// The system's allocator takes a quarter of the processor time of a large write.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    juju_access_gateway::run()
}
