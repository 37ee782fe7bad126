//! The tips of COMMAND INFO, by which a proxy that shards over several servers routes a command and merges
//! the replies, and a client knows what it may not cache.

/// Each tip, in the order in which they are given, and the commands that have it.
const TIPS: &[(&str, &str)] = &[
    (
        "request_policy:all_nodes",
        "acl|deluser acl|save acl|setuser client|setinfo client|setname config|resetstat config|rewrite \
         config|set latency|doctor latency|graph latency|histogram latency|history latency|latest \
         latency|reset script|flush script|load slowlog|get slowlog|len slowlog|reset",
    ),
    (
        "request_policy:all_shards",
        "cluster|slot-stats \
         dbsize flushall flushdb function|delete function|flush function|kill function|load function|restore \
         function|stats info keys memory|doctor memory|malloc-stats memory|purge memory|stats ping randomkey \
         script|exists script|kill wait waitaof",
    ),
    ("request_policy:multi_shard", "del exists mget mset msetex touch unlink"),
    ("request_policy:special", "hotkeys|get hotkeys|reset hotkeys|start hotkeys|stop scan"),
    (
        "response_policy:all_succeeded",
        "acl|deluser acl|save acl|setuser client|setinfo client|setname config|resetstat config|rewrite \
         config|set flushall flushdb function|delete function|flush function|load function|restore \
         memory|purge mset msetex ping script|flush script|load slowlog|reset",
    ),
    ("response_policy:one_succeeded", "function|kill script|kill"),
    ("response_policy:agg_sum", "dbsize del exists latency|reset slowlog|len touch unlink"),
    ("response_policy:agg_min", "wait waitaof"),
    ("response_policy:agg_logical_and", "script|exists"),
    (
        "response_policy:special",
        "function|stats info latency|doctor latency|graph latency|histogram latency|history latency|latest \
         memory|doctor memory|malloc-stats memory|stats hotkeys|get randomkey scan",
    ),
    (
        "nondeterministic_output",
        "cluster|bumpepoch cluster|count-failure-reports cluster|getkeysinslot cluster|links cluster|myshardid \
         cluster|replicas cluster|slaves cluster|slot-stats cluster|syncslots hotkeys|get \
         client|info client|list cluster|info cluster|nodes cluster|shards cluster|slots dump \
         function|stats hpttl hrandfield hscan httl info lastsave latency|doctor \
         latency|graph latency|histogram latency|history latency|latest memory|doctor memory|malloc-stats \
         memory|stats migrate object|encoding object|freq object|idletime object|refcount pttl randomkey scan \
         slowlog|get slowlog|len spop spttl srandmember sscan sttl time ttl xadd xautoclaim xclaim \
         xinfo|consumers xpending xtrim zpttl zrandmember zscan zttl",
    ),
    (
        "nondeterministic_output_order",
        "command command|docs command|info command|list function|list hgetall hkeys hvals keys module|list \
         sdiff sinter smembers sunion",
    ),
];

pub fn tips_for(command: &str) -> Vec<&'static str> {
    let holds = |commands: &str| commands.split(' ').any(|name| name == command);
    TIPS.iter().filter(|(_, commands)| holds(commands)).map(|&(tip, _)| tip).collect()
}

#[cfg(test)]
mod tests {
    use super::TIPS;
    use crate::node::table;

    #[test]
    fn every_tip_is_for_a_command() {
        for name in TIPS.iter().flat_map(|(_, commands)| commands.split(' ')) {
            assert!(table().named(name.as_bytes()).is_some(), "{name}");
        }
    }
}
