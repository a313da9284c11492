//! Imports point one way: between the crate's modules, and between the files of some of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The modules in which no file may depend on itself through others.
const CHECKED_BY_FILE: &[&str] = &["api", "simulator", "write"];

/// A module's path from the crate's root.
type Module = Vec<String>;
type Graph = BTreeMap<Module, BTreeSet<Module>>;

#[test]
fn a_module_imports_only_from_those_below_it_in_the_manual() {
    let manual = include_str!("../../docs/architecture.md").lines();
    let table = manual.skip_while(|line| !line.starts_with("| Under `src/`"));
    let rows = Vec::from_iter(table.map_while(|line| line.split('|').nth(1)));
    let row = |name: &str| {
        let spellings = [format!("`{name}/`"), format!("`{name}.rs`")];
        let row = rows
            .iter()
            .position(|row| spellings.iter().any(|one| row.contains(one)));
        row.unwrap_or_else(|| panic!("{name} is not in the table"))
    };
    for (file, imports) in imports(&crate_sources()) {
        let Some(from) = file.first() else { continue };
        for to in imports.iter().filter_map(|module| module.first()) {
            assert!(to == from || row(from) < row(to), "{file:?} imports {to}");
        }
    }
}

#[test]
fn no_file_is_in_an_import_cycle() {
    let all = imports(&crate_sources());
    for name in CHECKED_BY_FILE {
        let mut graph = all.clone();
        graph.retain(|file, _| file.first().is_some_and(|top| top == name));
        assert!(graph.len() > 1, "{name} is no folder of modules");
        assert_eq!(cycle(&graph), None);
    }
}

#[test]
fn a_cycle_is_found_however_it_is_spelled() {
    let with_child = |child: &str| {
        let files = [("a", "mod b; use b::Item;"), ("a::b", child), ("a::c", "")];
        let files =
            files.map(|(name, text)| (name.split("::").map(String::from).collect(), text.into()));
        cycle(&imports(&files.into()))
    };
    for child in [
        "use super::Parent;",
        "use super::*;",
        "use super::{c::{One, Two}, Parent};",
        "fn f() { crate::a::parent() }",
    ] {
        assert_eq!(
            with_child(child).as_deref(),
            Some("a -> a::b -> a"),
            "{child}"
        );
    }
    let innocent = "use super::{c, c::One}; pub(in crate::a) struct Item; // super::Parent";
    assert_eq!(with_child(innocent), None);
}

fn crate_sources() -> BTreeMap<Module, String> {
    let mut sources = BTreeMap::new();
    let mut folders = vec![(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        Module::new(),
    )];
    while let Some((folder, parent)) = folders.pop() {
        for entry in folder.read_dir().unwrap() {
            let path = entry.unwrap().path();
            let mut module = parent.clone();
            let name = path.file_stem().unwrap().to_str().unwrap();
            module.extend((name != "mod" && name != "lib").then(|| name.to_owned()));
            if path.is_dir() {
                folders.push((path, module));
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                sources.insert(module, std::fs::read_to_string(path).unwrap());
            }
        }
    }
    sources
}

/// The files that each file names. An item that a parent re-exports counts as the parent's.
fn imports(sources: &BTreeMap<Module, String>) -> Graph {
    let resolve = |from: &Module, path: Vec<&str>| {
        let mut module = from.clone();
        for segment in path {
            match segment {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                name => {
                    module.push(name.to_owned());
                    if !sources.contains_key(&module) {
                        module.pop();
                        break;
                    }
                }
            }
        }
        module
    };
    let of_file = |(from, text): (&Module, &String)| {
        let (tokens, mut paths) = (tokens(text), Vec::new());
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            rest = match (*first, after) {
                // A visibility, as in `pub(in crate::api)`.
                ("(", ["in", ..]) => read_tree(&after[1..], Vec::new(), &mut Vec::new()),
                (_, ["::", ..]) => read_tree(rest, Vec::new(), &mut paths),
                _ => after,
            };
        }
        let files = paths.into_iter().map(|path| resolve(from, path));
        (from.clone(), files.filter(|to| to != from).collect())
    };
    sources.iter().map(of_file).collect()
}

/// Words and punctuation, without comments and the unit tests at the file's end.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut tokens = Vec::new();
    for line in code.lines() {
        let mut rest = line.split("//").next().unwrap().trim();
        while let Some(first) = rest.chars().next() {
            let length = match first {
                ':' if rest.starts_with("::") => 2,
                c if is_word(c) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
                c => c.len_utf8(),
            };
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

/// Adds the paths of a tree such as `a::{b, c::d}`, and returns the tokens after it.
fn read_tree<'t, 's>(
    tokens: &'t [&'s str],
    mut prefix: Vec<&'s str>,
    paths: &mut Vec<Vec<&'s str>>,
) -> &'t [&'s str] {
    match tokens {
        ["{", inside @ ..] => {
            let mut rest = inside;
            loop {
                rest = match rest {
                    [] => return rest,
                    ["}", after @ ..] => return after,
                    [",", after @ ..] | ["as", _, after @ ..] => after,
                    _ => read_tree(rest, prefix.clone(), paths),
                };
            }
        }
        [segment, "::", rest @ ..] => {
            prefix.push(segment);
            read_tree(rest, prefix, paths)
        }
        [last, rest @ ..] => {
            prefix.push(last);
            paths.push(prefix);
            rest
        }
        [] => tokens,
    }
}

/// One cycle, as in `a -> a::b -> a`.
fn cycle(graph: &Graph) -> Option<String> {
    // What leads nowhere is in no cycle. Once that is gone, any walk runs into one.
    let mut left = BTreeSet::from_iter(graph.keys());
    while let Some(&end) = left
        .iter()
        .find(|from| !graph[**from].iter().any(|to| left.contains(to)))
    {
        left.remove(end);
    }
    let mut walk = vec![*left.first()?];
    loop {
        let next = graph[*walk.last()?].iter().find(|to| left.contains(to))?;
        let start = walk.iter().position(|passed| *passed == next);
        walk.push(next);
        if let Some(start) = start {
            return Some(
                Vec::from_iter(walk[start..].iter().map(|one| one.join("::"))).join(" -> "),
            );
        }
    }
}
