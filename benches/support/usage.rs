//! What a process uses, from Linux's `/proc`.

/// `/proc` counts in these on every architecture that the gateway is built for.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy)]
pub struct Usage(pub u32);

impl Usage {
    fn status(self, figure: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0)).unwrap();
        let line = status.lines().find(|line| line.starts_with(figure));
        let line = line.expect("the process is running");
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    /// A figure such as `VmRSS`, in MiB.
    pub fn memory(self, figure: &str) -> f64 {
        self.status(figure) / 1024.0
    }

    pub fn threads(self) -> f64 {
        self.status("Threads")
    }

    pub fn open_files(self) -> f64 {
        let files = std::fs::read_dir(format!("/proc/{}/fd", self.0));
        files.unwrap().count() as f64
    }

    /// A field of `stat`, numbered as in proc(5). None once the process has ended.
    fn stat(self, field: usize) -> Option<u64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0)).ok()?;
        let (_, from_the_third) = stat.rsplit_once(") ")?;
        from_the_third.split(' ').nth(field - 3)?.parse().ok()
    }

    /// Processor time, with that of the children that have ended.
    pub fn cpu_seconds(self) -> f64 {
        let ticks: u64 = (14..=17).filter_map(|field| self.stat(field)).sum();
        ticks as f64 / TICKS_PER_SECOND
    }

    /// The same, with that of the children that still run.
    pub fn family_cpu_seconds(self) -> f64 {
        let entries = std::fs::read_dir("/proc").unwrap().flatten();
        let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Self));
        let children = all.filter(|process| process.stat(4) == Some(self.0.into()));
        children.chain([self]).map(Self::cpu_seconds).sum()
    }
}
