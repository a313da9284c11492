//! A PostgreSQL URL that lists several hosts, in either of the forms that libpq takes.

/// One URL for each host, in the order given.
pub(super) fn split(url: &str) -> Result<Vec<String>, &'static str> {
    let (scheme, rest) = url.split_once("://").ok_or("the URL is not valid")?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (user, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let mut lists = vec![("", Vec::from_iter(hosts.split(',').map(str::to_owned)))];
    let mut common = Vec::new();
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        let values = || Vec::from_iter(value.split(',').map(str::to_owned));
        match &*name {
            "host" => lists.push(("host", values())),
            "hostaddr" => lists.push(("hostaddr", values())),
            "port" => lists.push(("port", values())),
            // Only a host that can be written is ever used.
            "target_session_attrs" => {}
            _ => common.push((name, value)),
        }
    }
    let count = lists.iter().map(|(_, list)| list.len()).max().unwrap_or(1);
    if lists
        .iter()
        .any(|(_, list)| ![1, count].contains(&list.len()))
    {
        return Err("the URL must give one port, or one for each host");
    }
    let nth = |index: usize| {
        let mut values = lists
            .iter()
            .map(|(name, list)| (*name, list[index % list.len()].trim()));
        let (_, host) = values.next().unwrap_or_default();
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(values.filter(|(_, value)| !value.is_empty()))
            .extend_pairs(&common)
            .finish();
        format!("{scheme}://{user}{host}{path}?{query}")
    };
    Ok((0..count).map(nth).collect())
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn each_host_gets_a_url_of_its_own() {
        for (url, each) in [
            ("//a/db", "//a/db?"),
            ("//u:p,w@a:1,b/db", "//u:p,w@a:1/db? //u:p,w@b/db?"),
            ("//[::1]:1,[::1]:2", "//[::1]:1? //[::1]:2?"),
            (
                "//a,b/db?target_session_attrs=read-write&sslmode=require",
                "//a/db?sslmode=require //b/db?sslmode=require",
            ),
            (
                "///db?host=a,b&port=1",
                "///db?host=a&port=1 ///db?host=b&port=1",
            ),
            ("//a,b/db?port=1,2", "//a/db?port=1 //b/db?port=2"),
        ] {
            let urls = split(&format!("postgres:{url}")).unwrap().join(" ");
            assert_eq!(urls.replace("postgres:", ""), each);
        }
        assert!(split("postgres://a,b,c/db?port=1,2").is_err());
    }
}
