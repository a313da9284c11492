//! Where a controller listens.

/// `host:port`, with an IPv6 host in brackets. JAAS may be served under a path.
#[derive(Clone, Debug)]
pub struct Address {
    /// A name, or an IP address as a URL writes it.
    host: String,
    port: Option<u16>,
    /// Empty, or with a slash before it and none after.
    prefix: String,
}

impl Address {
    pub fn or_port(self, port: u16) -> Self {
        let port = self.port.or(Some(port));
        Self { port, ..self }
    }

    pub fn has_prefix(&self) -> bool {
        !self.prefix.is_empty()
    }

    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    /// Without the prefix.
    pub fn socket(&self) -> String {
        let port = self.port.map(|port| format!(":{port}"));
        format!("{}{}", self.host, port.unwrap_or_default())
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.socket(), self.prefix)
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A scheme with no default port, so that an explicit 443 is kept.
        let url = reqwest::Url::parse(&format!("juju://{text}")).ok();
        let bare = url.filter(|url| !text.contains("://") && url.username().is_empty());
        let address = bare.and_then(|url| {
            Some(Self {
                host: url.host_str()?.to_owned(),
                port: url.port(),
                prefix: url.path().trim_end_matches('/').to_owned(),
            })
        });
        address.ok_or_else(|| {
            format!(
                "{text:?} is not an address. Use HOST:PORT, with no scheme and an IPv6 host in \
                 brackets. For JAAS it may end in /PREFIX."
            )
        })
    }
}
