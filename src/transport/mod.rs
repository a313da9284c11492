//! What the backends share: reaching a controller, and making Juju's kind of call over a websocket.
//!
//! It knows no method but the ping, and reads no error's text.

mod address;
mod channel;
mod dial;
mod link;
mod login;
mod room;
mod settings;

pub use channel::{CallError, Channel, Method, Refusal, or_empty};
pub use dial::Dialler;
pub use link::{Connected, Link, Peer, Trouble};
pub use login::LoginResult;
pub use room::Room;
pub use settings::{ControllerSettings, Credentials, Settings};
