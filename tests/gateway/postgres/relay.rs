//! An address that can be made to lead to another server, as a floating one does in a failover.

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub struct Relay {
    pub address: String,
    server: watch::Sender<String>,
}

impl Relay {
    pub async fn to(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let server = watch::Sender::new(server.to_owned());
        let mut current = server.subscribe();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let address = current.borrow_and_update().clone();
                let mut current = current.clone();
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(address).await.unwrap();
                    _ = (client.set_nodelay(true), server.set_nodelay(true));
                    tokio::select! {
                        biased;
                        _ = current.changed() => {}
                        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
                    }
                });
            }
        });
        Self { address, server }
    }

    /// Also cuts every connection.
    pub fn lead_to(&self, server: &str) {
        self.server.send_replace(server.to_owned());
    }
}
