//! A line for each step, and the count of them.

use anyhow::Result;

pub struct Report<'a> {
    print: Box<dyn FnMut(&str) + 'a>,
    pub passed: usize,
    pub failed: Vec<String>,
    pub skipped: Vec<String>,
}

impl<'a> Report<'a> {
    pub fn new(print: impl FnMut(&str) + 'a) -> Self {
        Self {
            print: Box::new(print),
            passed: 0,
            failed: Vec::new(),
            skipped: Vec::new(),
        }
    }

    fn line(&mut self, mark: &str, text: &str) {
        (self.print)(&format!("{mark:8}{text}"));
    }

    pub fn note(&mut self, text: &str) {
        self.line("", text);
    }

    pub fn step(&mut self, what: &str, outcome: Result<()>) {
        match outcome {
            Ok(()) => {
                self.passed += 1;
                self.line("ok", what);
            }
            Err(error) => {
                let text = format!("{what}: {error:#}");
                self.failed.push(text.clone());
                self.line("FAILED", &text);
            }
        }
    }

    pub fn skip(&mut self, what: &str, reason: &str) {
        let text = format!("{what}: {reason}");
        self.line("skipped", &text);
        self.skipped.push(text);
    }

    pub fn close(&mut self) {
        let (passed, failed, skipped) = (self.passed, self.failed.len(), self.skipped.len());
        (self.print)(&format!(
            "{passed} passed, {failed} failed, {skipped} skipped"
        ));
    }
}
