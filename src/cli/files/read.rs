//! Reading access files, and finding the line of a field that is at fault.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::Spanned;

use crate::access::SetName;
use crate::api::{AccessFile, SetBinding};
use crate::cli::plain;

pub(super) struct File {
    pub path: PathBuf,
    pub set: SetName,
    pub bindings: Vec<SetBinding>,
    text: String,
}

/// Where a file's values are.
#[derive(Deserialize)]
struct Lines {
    set: Spanned<IgnoredAny>,
    bindings: Spanned<Vec<Spanned<BindingLines>>>,
}

#[derive(Deserialize)]
struct BindingLines {
    kind: Option<Spanned<IgnoredAny>>,
    targets: Option<Spanned<Vec<Spanned<IgnoredAny>>>>,
    groups: Option<Spanned<Vec<Spanned<IgnoredAny>>>>,
    users: Option<Spanned<Vec<Spanned<IgnoredAny>>>>,
    access: Option<Spanned<IgnoredAny>>,
    expires_at: Option<Spanned<IgnoredAny>>,
    reason: Option<Spanned<IgnoredAny>>,
    ttl: Option<Spanned<IgnoredAny>>,
}

/// A folder stands for the access files in and under it. Every fault of every file is reported at once.
pub(super) fn read_all(paths: &[PathBuf]) -> anyhow::Result<Vec<File>> {
    let (mut files, mut faults) = (Vec::new(), Vec::new());
    let mut places = BTreeMap::new();
    for path in paths {
        for path in files_at(path)? {
            let file = File::read(path).and_then(|file| {
                match places.insert(file.set.clone(), file.place("`set`")) {
                    Some(other) => bail!(
                        "{}: the set {} is also in {other}. Keep each set in one file.",
                        file.place("`set`"),
                        file.set
                    ),
                    None => Ok(file),
                }
            });
            match file {
                Ok(file) => files.push(file),
                Err(fault) => faults.push(plain(&format!("{fault:#}"))),
            }
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\nerror: "));
    Ok(files)
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions
        .iter()
        .any(|one| extension.eq_ignore_ascii_case(one))
}

fn files_at(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let (mut files, mut folders) = (Vec::new(), vec![path.to_owned()]);
    while let Some(folder) = folders.pop() {
        let unread = || format!("cannot read {}", folder.display());
        for entry in folder.read_dir().with_context(unread)? {
            match entry.with_context(unread)? {
                entry if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
                entry if entry.path().is_dir() => folders.push(entry.path()),
                entry => files.push(entry.path()),
            }
        }
    }
    files.retain(|file| has_extension(file, &["yaml", "yml", "json"]));
    files.sort();
    ensure!(
        !files.is_empty(),
        "{} holds no .yaml, .yml or .json file",
        path.display()
    );
    Ok(files)
}

/// `users[1]` is `("users", Some(1))`.
fn indexed(field: &str) -> (&str, Option<usize>) {
    let parts = field
        .strip_suffix(']')
        .and_then(|rest| rest.split_once('['));
    parts.map_or((field, None), |(name, index)| (name, index.parse().ok()))
}

/// That of the field which the message starts with, as in "`bindings[2].users[0]`: ...".
fn line_of(text: &str, message: &str) -> Option<u64> {
    let (path, _) = message.strip_prefix('`')?.split_once('`')?;
    let lines: Lines = serde_saphyr::from_str(text).ok()?;
    let (first, second) = path.split_once('.').unwrap_or((path, ""));
    let binding = match indexed(first) {
        ("set", _) => return Some(lines.set.referenced.line()),
        ("bindings", Some(index)) => lines.bindings.value.get(index)?,
        _ => return Some(lines.bindings.referenced.line()),
    };
    let ((name, index), fields) = (indexed(second), &binding.value);
    let single = |field: &Option<Spanned<IgnoredAny>>| field.as_ref().map(|one| one.referenced);
    let item = |list: &Option<Spanned<Vec<Spanned<IgnoredAny>>>>| {
        let list = list.as_ref()?;
        let item = index.and_then(|index| list.value.get(index));
        Some(item.map_or(list.referenced, |item| item.referenced))
    };
    let place = match name {
        "targets" => item(&fields.targets),
        "groups" => item(&fields.groups),
        "users" => item(&fields.users),
        "kind" => single(&fields.kind),
        "access" => single(&fields.access),
        "expires_at" => single(&fields.expires_at),
        "reason" => single(&fields.reason),
        "ttl" => single(&fields.ttl),
        _ => None,
    };
    Some(place.unwrap_or(binding.referenced).line())
}

fn place(path: &Path, line: Option<u64>) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{}{line}", path.display())
}

impl File {
    fn read(path: PathBuf) -> anyhow::Result<Self> {
        let bytes =
            std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()]
                .split(|&byte| byte == b'\n')
                .count();
            anyhow!(
                "{}: this is not UTF-8. Save the file as UTF-8.",
                place(&path, Some(line as u64))
            )
        })?;
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let parsed = match has_extension(&path, &["json"]) {
            true => serde_json::from_str::<AccessFile>(&text)
                .map_err(|error| (Some(error.line() as u64), error.to_string())),
            false => serde_saphyr::from_str(&text).map_err(|error| {
                let cause = error
                    .without_snippet()
                    .render_with_formatter(&serde_saphyr::UserMessageFormatter);
                (error.location().map(|at| at.line()), cause)
            }),
        };
        let file = parsed.map_err(|(line, cause)| anyhow!("{}: {cause}", place(&path, line)))?;
        let set = file
            .check()
            .map_err(|error| anyhow!("{}: {error}", place(&path, line_of(&text, &error.detail))))?;
        Ok(Self {
            path,
            set,
            bindings: file.bindings,
            text,
        })
    }

    /// The file's name, with the line of the field that the message is about.
    pub fn place(&self, message: &str) -> String {
        place(&self.path, line_of(&self.text, message))
    }
}
