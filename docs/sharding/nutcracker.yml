# Three Zests behind twemproxy. Keys with the same {tag} go to the same one.
zest:
  listen: 127.0.0.1:22121
  redis: true
  hash: fnv1a_64
  hash_tag: "{}"
  distribution: ketama
  # A shard that is down must fail its keys, not hand them to a shard that lacks their data.
  auto_eject_hosts: false
  timeout: 2000
  # Keys are placed by the names, so a shard can move to another address.
  servers:
    - 127.0.0.1:22131:1 first
    - 127.0.0.1:22132:1 second
    - 127.0.0.1:22133:1 third
