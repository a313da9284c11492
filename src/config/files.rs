//! Settings that are read from files of their own, such as secrets.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use config::{Value, ValueKind};

/// The keys that can be read from a file, by adding `_file`.
const FILE_KEYS: [&str; 9] = [
    "url",
    "secret",
    "password",
    "client_secret",
    "ca_cert",
    "database",
    "cert",
    "key",
    "jwks",
];

/// The key without `_file`, if it is one that can be read from a file.
pub(super) fn inline_key(key: &str) -> Option<&str> {
    let inline = key.strip_suffix("_file")?;
    let last = inline.rsplit('.').next()?;
    (FILE_KEYS.contains(&last) && !key.contains(".claims.")).then_some(inline)
}

pub(super) fn read(key: &str, path: PathBuf) -> anyhow::Result<String> {
    let text = std::fs::read_to_string(&path);
    let text = text.with_context(|| format!("{key}: cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Replaces each `KEY_file` under `value` with `KEY`, holding the file's text.
pub(super) fn read_files(value: &mut Value, at: &str, folder: &Path) -> anyhow::Result<()> {
    match &mut value.kind {
        ValueKind::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                read_files(
                    item,
                    &format!("{}[{index}].", at.trim_end_matches('.')),
                    folder,
                )?;
            }
        }
        ValueKind::Table(table) => {
            for (name, mut item) in std::mem::take(table) {
                let key = format!("{at}{name}");
                read_files(&mut item, &format!("{key}."), folder)?;
                let (name, item) = match inline_key(&key) {
                    Some(inline) => (
                        &inline[at.len()..],
                        read(&key, folder.join(item.to_string()))?.into(),
                    ),
                    None => (name.as_str(), item),
                };
                ensure!(
                    table.insert(name.to_owned(), item).is_none(),
                    "{at}{name}: set it or {name}_file, not both"
                );
            }
        }
        _ => {}
    }
    Ok(())
}
