//! Keyspace notifications: each change, published on the channels that `notify-keyspace-events` turns on.
//!
//! ```text
//! letter  channel                                 message
//! K       __keyspace@db__:key                     event
//! E       __keyevent@db__:event                   key
//! S       __subkeyspace@db__:key                  event|members
//! T       __subkeyevent@db__:event                length:key|members
//! I       __subkeyspaceitem@db__:key\nmember      event
//! V       __subkeyspaceevent@db__:event|key       members
//! ```
//!
//! Members are written `length:name`, with commas between.

use super::{Kind, PubSub};
use crate::config::EventClasses;
use crate::executor::Clients;
use crate::keyspace::KeyChange;

impl PubSub {
    pub fn notify(&mut self, change: &KeyChange, clients: &mut Clients) {
        let enabled = clients.config.notify_keyspace_events;
        let has_listeners = |kind| self.topic_count(kind) > 0;
        if !enabled.intersects(change.event.class)
            || ![Kind::Channel, Kind::Pattern].into_iter().any(has_listeners)
        {
            return;
        }
        let (key, event, mut db) = (&*change.key, change.event.name.as_bytes(), itoa::Buffer::new());
        let db = db.format(change.db).as_bytes();
        let mut publish = |class, family: &[u8], subject: &[u8], message: &[u8]| {
            if enabled.contains(class) {
                self.publish(
                    Kind::Channel,
                    &[b"__", family, b"@", db, b"__:", subject].concat(),
                    message,
                    clients,
                );
            }
        };
        publish(EventClasses::KEYSPACE, b"keyspace", key, event);
        publish(EventClasses::KEYEVENT, b"keyevent", event, key);
        if change.members.is_empty() {
            return;
        }
        let members = change.members.iter().map(|member| with_length(member)).collect::<Vec<_>>().join(&b',');
        publish(EventClasses::SUBKEYSPACE, b"subkeyspace", key, &[event, &members].join(&b'|'));
        publish(
            EventClasses::SUBKEYEVENT,
            b"subkeyevent",
            event,
            &[&*with_length(key), &members].join(&b'|'),
        );
        // With a newline in the key, no one could tell where the member's name starts.
        if enabled.contains(EventClasses::SUBKEYSPACE_ITEM) && !key.contains(&b'\n') {
            for member in &change.members {
                publish(
                    EventClasses::SUBKEYSPACE_ITEM,
                    b"subkeyspaceitem",
                    &[key, member].join(&b'\n'),
                    event,
                );
            }
        }
        publish(EventClasses::SUBKEYSPACE_EVENT, b"subkeyspaceevent", &[event, key].join(&b'|'), &members);
    }
}

fn with_length(name: &[u8]) -> Vec<u8> {
    [itoa::Buffer::new().format(name.len()).as_bytes(), name].join(&b':')
}
