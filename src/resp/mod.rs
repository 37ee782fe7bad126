//! The wire format: requests in, and replies out in RESP2 or RESP3.

mod batch;
mod encode;
mod error;
mod reply;
mod request;
mod writer;

pub use batch::Batch;
pub use encode::{write_bulk, write_header, write_request};
pub use error::CommandError;
pub use reply::{Replied, Reply};
pub use request::{Limits, Parser, ProtocolError};
pub use writer::{Aggregate, Frame, Mark, Protocol, Writer};
