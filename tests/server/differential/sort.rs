//! Random commands on collections to sort.

use super::Family;

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    let family = Family {
flags: &["--zset-max-listpack-entries", "8"],
rules: &[
("source", "{list|list|set|zset|words|none|weight1}"),
("limit", "{||LIMIT {-2..12} {-2..12}|LIMIT {index} {index}}"),
("get", "{0..2*GET {#|weight*|hash*->name|hash*->none|hash*|fixed|weight*->}}"),
("order", "{|ASC|DESC}"),
],
commands: "
            {RPUSH list|SADD set} {1..5*{0..20}}
            ZADD zset {1..5*{0..9} {0..20}}
            RPUSH words {{score}|{0..9}|{0..9}|{word}}
            SET weight{0..20} {{-9..9}|{-9..9}.5}
            HSET hash{0..20} name n{0..999} rank {0..5}
            {SORT|SORT_RO} {source} {order} {|ALPHA} {limit} {get}
            {SORT|SORT_RO} {source} BY {weight*|hash*->rank|hash*->name} {order} {limit} {get}
            SORT {list|zset} BY nosort {order} {limit} {get}
            {SORT|SORT|SORT_RO} {source} {|BY nosort|BY weight*} {order} {limit} {get} STORE out ; LRANGE out 0 -1
            SORT list {BY|GET|LIMIT 1|STORE|x}
            DEL {source}
        ",
};
    family.compare_with_redis();
}
