//! Random commands on bitmaps.

use super::Family;

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    let family = Family {
        flags: &[],
        rules: &[
            ("offset", "{{0..70}|{0..70}|{0..3000}|{-1|x|4294967296}}"),
            ("field", "{i{1..64}|u{1..63}|{i64|u63|i8|u8|i1|u64|i0|x}} {{offset}|#{0..9}}"),
            ("amount", "{{-9..9}|{-70000..70000}|9223372036854775807|x}"),
            // Redis saturates a SET of the lowest integers at the field's top, by an overflow of its own.
            ("write", "{SET {field} {amount}|INCRBY {field} {{amount}|{amount}|-9223372036854775808}}"),
            ("unit", "{||BIT|BIT|BYTE|x}"),
        ],
        commands: r#"
            SET {key} "{0..300+{\x00|\xff|\xff|a|Z}}"
            SET {key} {"{0..200+\xff}"|"{0..200+\x00}"|{word}}
            SETBIT {key} {offset} {0|1|1|1|2}
            GETBIT {key} {offset}
            BITCOUNT {key} {|{index}|{index} {index} {unit}|{-3000..3000} {-3000..3000} BIT}
            BITPOS {key} {0|1|0|1|2} {|{index}|{index} {index} {unit}|{-3000..3000} {-3000..3000} BIT}
            BITOP {AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE|x} {key} {1..4*{key}}
            BITFIELD {key} {0..3*{GET {field}|{write}|OVERFLOW {WRAP|SAT|FAIL}}}
            BITFIELD {key} OVERFLOW {WRAP|SAT|FAIL|x} {write}
            BITFIELD_RO {key} {0..2*{GET {field}|GET {field}|SET {field} 1|OVERFLOW SAT|GET}}
            GET {key}
            {DEL {key}|DEL {key}|SADD {key} member}
        "#,
    };
    family.compare_with_redis();
}
