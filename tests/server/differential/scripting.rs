//! Random calls of the Lua libraries that are written here rather than taken from Lua.

use super::Family;

#[test]
#[ignore = "needs ZEST_TEST_REDIS"]
fn agrees_with_redis() {
    let family = Family {
        flags: &[],
        rules: &[
            ("subject", r#""{0..12+{a|a|b|c|1|A|(|)|-|]|\x20|\x00}}""#),
            ("class", "{a|b|.|%a|%d|%W|%s|%p|%z|%(|[ab]|[^a]|[a-c1]|[%d-]|[]]|[^%]]}"),
            ("item", "{{class}{|||*|+|-|?}|{class}|({class}{*|+|-})|()|%b()|%f[%w]|%1|{(|)|[|%|$|^}}"),
            ("pattern", r#""{|||^}{0..4+{item}}{|||$}""#),
            (
                "number",
                "{{-40..300}|{-70000..70000}|{-9..9}.{0..999}|{1..9}e{-20..17}|{-99..99}{0..999999999}}",
            ),
            ("text", r"\x22{0..3+{a|/|\\n|\\u00e9|\\ud83d\\ude00|\\q|\x7f}}\x22"),
            ("scalar", "{{number}|{number}|{text}|true|null|{0x1f|-inf|+1|01|1.|1e|-|tru}}"),
            ("object", r"\x7b{text}:{scalar}\x7d"),
            (
                "json",
                r#""{{scalar}|{object}|[{0..4+{{scalar}|{object}|[{scalar}]|[]},}{scalar}]|{1..4+{[|]|,|:|1}}}""#,
            ),
            ("format", r#""{|>|<|!|>!4}{0..4+{b|B|h|H|i3|I|l|f|d|x|c1|s}}""#),
        ],
        commands: r#"
            EVAL "return \x7bpcall(string.{find|match}, unpack(ARGV))\x7d" 0 {subject} {pattern} {|{-3..6}}
            EVAL "return \x7bpcall(string.gsub, unpack(ARGV))\x7d" 0 {subject} {pattern} {x|%0%0|%1|%2|%%|""} {||{0..2}}
            EVAL "local s = '' for a, b in ARGV[1]:gmatch(ARGV[2]) do s = s .. a .. tostring(b) end return s" 0 {subject} {pattern}
            EVAL "return cjson.encode(cjson.decode(ARGV[1]))" 0 {json}
            EVAL "return cmsgpack.pack(cmsgpack.unpack(cmsgpack.pack(cjson.decode(ARGV[1]))))" 0 {json}
            EVAL "return cjson.encode(\x7bstruct.unpack(ARGV[1], struct.pack(unpack(ARGV)))\x7d)" 0 {format} {4..4*{-300..70000}}
            EVAL "return bit.{band|bor|bxor|lshift|rshift|arshift|rol|ror|tohex|bswap|bnot}({number}, {-40..40})" 0
            EVAL "return redis.call('ECHO', {1..999}{|.5|e15|e-3})" 0
        "#,
    };
    family.compare_with_redis();
}
