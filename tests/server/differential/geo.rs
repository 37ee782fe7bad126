//! Random commands on places.

use super::Family;

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    let family = Family {
flags: &["--zset-max-listpack-entries", "16"],
rules: &[
("place", "{{10..12}.{0..99999} {40..42}.{0..99999}|{-179..179}.{0..999} {-84..84}.{0..999}}"),
("name", "p{0..40}"),
("unit", "{m|km|km|KM|mi|ft}"),
("size", "{{0..300}|{0..20000}.5|{0..900000}}"),
("shape", "{BYRADIUS {size} {unit}|BYBOX {size} {size} {unit}}"),
("origin", "{FROMMEMBER {name}|FROMLONLAT {place}}"),
("extras", "{|WITHDIST} {|WITHHASH} {|WITHCOORD}"),
("order", "{ASC|DESC|COUNT {1..5}|DESC COUNT {1..5}}"),
("stray", "{ANY|COUNT 0|STOREDIST|STORE|BYRADIUS -1 m|BYBOX 1 -1 m|BYRADIUS 1 au|FROMLONLAT 0 86|WITHDIST|x}"),
],
commands: "
            GEOADD {key} {|||NX|XX|CH|XX CH|NX XX} {1..12*{place} {name}}
            GEOADD {key} {1..12*{place} {name}} {||||||181 0 far|x 0 bad|1}
            {GEOPOS|GEOHASH} {key} {0..3*{name}}
            GEODIST {key} {name} {name} {|{unit}|au|m m}
            GEOSEARCH {key} {origin} {shape} {order} {extras}
            GEOSEARCH {key} {origin} {shape} {|COUNT {1..3} ANY}
            GEOSEARCH {key} {0..4*{{origin}|{shape}|{stray}}} ASC
            GEOSEARCHSTORE {key} {key} {origin} {shape} {|{order}|{stray}}
            GEOSEARCHSTORE far {key} {origin} {shape} STOREDIST ; ZRANGE far 0 -1
            {GEORADIUS|GEORADIUS_RO} {key} {place} {size} {unit} {order} {extras} {|||STORE {key}|{stray}}
            {GEORADIUSBYMEMBER|GEORADIUSBYMEMBER_RO} {key} {name} {size} {unit} {order} {|{extras}|STORE {key}}
            ZRANGE {key} 0 -1 WITHSCORES
            {DEL {key}|DEL {key}|DEL {key}|SET {key} text}
        ",
};
    family.compare_with_redis();
}
