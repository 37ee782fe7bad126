//! The sandbox and the libraries, with no server behind them.

use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::ScriptCache;
use super::host::Loader;
use crate::resp::Writer;
use crate::time::{Clock, Time, ticking};

/// Time limits are about how long the work really takes.
struct Stopwatch(Instant);

impl Clock for Stopwatch {
    fn unix_us(&self) -> i64 {
        self.0.elapsed().as_micros() as i64
    }

    fn monotonic_ns(&self) -> u64 {
        self.0.elapsed().as_nanos() as u64
    }

    fn sleep(&self, duration: Duration) {
        thread::sleep(duration);
    }
}

fn real_time() -> Rc<Time> {
    Time::new(Box::new(Stopwatch(Instant::now()))).into()
}

fn new_cache() -> ScriptCache {
    ScriptCache::new(real_time(), SmallRng::seed_from_u64(1))
}

fn eval_within(cache: &mut ScriptCache, limit: Duration, source: &str) -> String {
    let time = real_time();
    let (mut out, mut host) = (Writer::default(), Loader::new(&time, limit, "ERR stopped"));
    let script = cache.find_or_compile(source.as_bytes());
    match script.and_then(|script| script.run(&mut host, &[], &[], &mut out).map_err(|failure| failure.error))
    {
        Ok(()) => {
            let reply = String::from_utf8_lossy(&out.bytes);
            let words = reply.split_terminator("\r\n").filter(|line| !line.starts_with(['$', '*']));
            words.collect::<Vec<_>>().join(" ")
        }
        Err(error) => error.to_string(),
    }
}

fn eval(cache: &mut ScriptCache, source: &str) -> String {
    eval_within(cache, Duration::from_secs(60), source)
}

/// Checks what each expression gives, with its values written as text and joined by spaces.
fn assert_values(cases: &[(&str, &str)]) {
    const SHOW: &str = "local function show(...) local t = {} for i = 1, select('#', ...) do \
        t[i] = tostring((select(i, ...))) end return t end return show";
    let mut cache = new_cache();
    for (expression, expected) in cases {
        assert_eq!(eval(&mut cache, &format!("{SHOW}({expression})")), *expected, "{expression}");
    }
}

fn assert_errors(cases: &[(&str, &str)]) {
    let mut cache = new_cache();
    for (source, expected) in cases {
        let reply = eval(&mut cache, source);
        assert!(reply.starts_with("ERR") && reply.contains(expected), "{source} gave {reply}");
    }
    assert_eq!(eval(&mut cache, "return 1"), ":1");
}

#[test]
fn nothing_reaches_files_processes_or_other_environments() {
    let mut cache = new_cache();
    for name in "io debug package require module dofile loadfile print getfenv setfenv newproxy".split(' ') {
        assert!(
            eval(&mut cache, &format!("return {name}")).contains("nonexistent global variable"),
            "{name}"
        );
    }
    assert_eq!(
        eval(&mut cache, "local t = {} for name in pairs(os) do t[#t + 1] = name end return t"),
        "clock"
    );
}

#[test]
fn bytecode_does_not_load() {
    let bytecode = "string.dump(function() return 1 end)";
    let by_pieces = format!("(load(string.gmatch({bytecode}, '.')))");
    assert_values(&[
        (&format!("(loadstring({bytecode}))"), "nil"),
        (&by_pieces, "nil"),
        ("loadstring('return 7')()", "7"),
    ]);
    assert_errors(&[("\x1bLua", "unexpected symbol")]);
}

#[test]
fn compiling_survives_a_collection_in_the_reader() {
    let reader = "local n = 0 return load(function() collectgarbage() n = n + 1 return ({'return ', '(', nil})[n] end, 'na' .. 'me')";
    assert_values(&[(
        &format!("(function() {reader} end)()"),
        "nil [string \"name\"]:1: unexpected symbol near '<eof>'",
    )]);
}

#[test]
fn a_huge_source_is_refused() {
    assert_errors(&[("assert(loadstring(string.rep(' ', 2^26 + 1)))", "the source is longer than")]);
}

#[test]
fn unpack_checks_its_range() {
    let too_many = "too many results to unpack";
    assert_errors(&[
        ("unpack({}, 0, 2^31 - 1)", too_many),
        ("unpack({}, -2^31, 2^31 - 1)", too_many),
        ("unpack({}, 1, 1e300)", too_many),
    ]);
    assert_values(&[
        ("unpack({1, 2}, 0, 3)", "nil 1 2 nil"),
        ("unpack({1}, 2^31 - 1, 2^31 - 1)", "nil"),
        ("unpack({1}, 2, -2^31)", ""),
    ]);
}

#[test]
fn shared_tables_are_read_only() {
    let targets = [
        "_G",
        "redis",
        "string",
        "table",
        "cjson",
        "getmetatable('')",
        "getmetatable('').__index",
        "getmetatable(_G)",
        "select(2, pairs(math))",
    ];
    for target in targets {
        for write in
            ["t.x = 1", "t.rep = 1", "rawset(t, 'x', 1)", "table.insert(t, 1)", "setmetatable(t, {})"]
        {
            assert_errors(&[(&format!("local t = {target} {write}"), "Attempt to modify a readonly table")]);
        }
    }
    assert_errors(&[
        ("x = 1", "readonly"),
        ("loadstring('x = 1')()", "readonly"),
        ("coroutine.wrap(function() x = 1 end)()", "readonly"),
    ]);
    assert_values(&[("rawget(_G, 'redis') == redis, rawget(_G, 'nope'), (next(os))", "true nil clock")]);
}

#[test]
fn settings_end_with_their_script() {
    let mut cache = new_cache();
    let seeded = "math.randomseed(10) return tostring(math.random())";
    assert_eq!(eval(&mut cache, seeded), "0.87885112309775");
    let after_seed = eval(&mut cache, "return tostring(math.random())");
    eval(&mut cache, seeded);
    assert_ne!(eval(&mut cache, "return tostring(math.random())"), after_seed);

    eval(&mut cache, "cjson.encode_number_precision(2) KEYS[1] = 'left' collectgarbage('stop')");
    assert_eq!(eval(&mut cache, "return {cjson.encode(1.234), #KEYS}"), "1.234 :0");
    assert_eq!(
        eval(&mut cache, "collectgarbage('stop') for i = 1, 1e5 do local t = {} end return gcinfo() < 500"),
        ":1"
    );
}

#[test]
fn memory_and_nesting_are_bounded() {
    // Half of the main thread's stack. A test thread's is too small for an unoptimised build.
    thread::Builder::new().stack_size(4 << 20).spawn(exceed_every_bound).unwrap().join().unwrap();
}

fn exceed_every_bound() {
    assert_errors(&[
        ("return string.rep('x', 2^40)", "not enough memory"),
        ("local s = string.rep('x', 2^24) return #(s .. s:rep(64))", "not enough memory"),
        (&format!("local s = string.rep('x', 2^24) return #(s{})", " .. s".repeat(70)), "not enough memory"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("local function f() string.gsub('a', 'a', f) end f()", "stack overflow"),
        ("string.find(string.rep('a', 3e5), string.rep('a?', 3e5))", "pattern too complex"),
        ("cjson.decode_max_depth(1e9) cjson.decode(string.rep('[', 1e6))", "too many nested"),
        ("cjson.encode_max_depth(1e9) local t = {} t[1] = t cjson.encode(t)", "excessive nesting"),
        ("cmsgpack.unpack(string.rep('\\145', 1e6))", "stack overflow"),
        ("cmsgpack.unpack('\\221\\255\\255\\255\\255')", "Missing bytes"),
        ("local t = {} t[1] = t return t", "reached lua stack limit"),
        ("table.insert({}, -2^31, 1)", "position out of bounds"),
    ]);
}

#[test]
fn every_long_loop_can_be_stopped() {
    let wide = "local t = {} for i = 1, 15 do t = {t, t, t, t, t, t, t, t} end";
    let mut cache = new_cache();
    for source in [
        "while true do pcall(function() while true do end end) end",
        "local function spin() while true do end end xpcall(spin, spin) spin()",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "local function f(n) for i = 1, 50 do if n > 0 then coroutine.wrap(f)(n - 1) end end end f(20)",
        "string.find(string.rep('a', 100), string.rep('a*', 20) .. 'b')",
        "string.gsub(string.rep('(', 1e6), '%b()', '')",
        "error(select(2, load(math.random)))",
        "local t = {} for i = 1, 2e4 do t[i] = i end while true do table.sort(t) end",
        &format!("{wide} cjson.encode(t)"),
        &format!("{wide} cmsgpack.pack(t)"),
        &format!("{wide} return t"),
    ] {
        let reply = eval_within(&mut cache, Duration::from_millis(10), source);
        assert!(reply.starts_with("ERR stopped"), "{source} gave {reply}");
    }
    assert_eq!(eval(&mut cache, "for i = 1, 1e4 do end return string.rep('', 2^31)"), "");
}

#[test]
fn patterns_follow_lua() {
    assert_values(&[
        ("string.find('hello world', 'o w')", "5 7"),
        ("string.find('a.b', '.', 1, true)", "2 2"),
        ("string.find('abc', '(b)()', -2)", "2 2 b 3"),
        ("string.find('abc', '', 10)", "4 3"),
        ("string.match('key:12', '^(%a+):(%d+)$')", "key 12"),
        ("string.match('f(a(b)c)d', '%b()')", "(a(b)c)"),
        ("string.match('x]-', '[]-]+')", "]-"),
        ("string.match('say \"hi\" now', '([\"\\'])(.-)%1')", "\" hi"),
        ("string.gsub('THE (quick) fox', '%f[%a]%a+', '<%0>')", "<THE> (<quick>) <fox> 3"),
        ("string.gsub('abc', '', '-')", "-a-b-c- 4"),
        ("string.gsub('aaa', '^a', 'b')", "baa 1"),
        ("string.gsub('a b', '%w', {a = 1, b = false})", "1 b 2"),
        (
            "string.gsub('a b', '%w', setmetatable({}, {__index = function(_, k) return k .. k end}))",
            "aa bb 2",
        ),
        ("string.gsub('a=1', '(%w)=(%w)', function(k, v) return v .. k end)", "1a 1"),
        (
            "(function() local s = '' for w in ('a,b,,c'):gmatch('[^,]*') do s = s .. w .. ';' end return s end)()",
            "a;;b;;;c;;",
        ),
    ]);
    assert_errors(&[
        ("('a'):find('[a')", "missing ']'"),
        ("('a'):find('(a')", "unfinished capture"),
        ("('a'):gsub('a', '%2')", "invalid capture index"),
    ]);
}

#[test]
fn json_follows_cjson() {
    assert_values(&[
        (
            "cjson.encode({1, 'a/\\n\\127', {}, {x = true}, cjson.null})",
            r#"[1,"a\/\n\u007f",{},{"x":true},null]"#,
        ),
        (
            "cjson.encode({0.1, 1e14, 1e-5, -1/3, 123456789012345678})",
            "[0.1,1e+14,1e-05,-0.33333333333333,1.2345678901235e+17]",
        ),
        ("cjson.encode({[1] = 1, [3] = 3})", "[1,null,3]"),
        ("cjson.encode({[1700000000000] = 1})", r#"{"1700000000000":1}"#),
        (
            "unpack(cjson.decode(' [-5e3, 0x10, \"\\\\ud83d\\\\ude00\\\\t.\", false] '))",
            "-5000 16 😀\t. false",
        ),
        ("cjson.decode_array_with_array_mt(true), cjson.encode(cjson.decode('[[],{}]'))", "true [[],{}]"),
        ("cjson.new().encode_max_depth(3), cjson.encode_max_depth()", "3 1000"),
    ]);
    assert_errors(&[
        ("cjson.encode({[20] = 1})", "Cannot serialise table: excessively sparse array"),
        ("cjson.encode(0/0)", "must not be NaN or Inf"),
        ("cjson.decode('[1,')", "Expected value but found T_END at character 4"),
        ("cjson.decode('{1:2}')", "Expected object key string but found T_NUMBER at character 2"),
        ("cjson.decode('\"\\\\ud83d\"')", "invalid unicode escape code"),
    ]);
}

#[test]
fn binary_libraries_follow_redis() {
    assert_values(&[
        (
            "cmsgpack.pack(-33, 128, -129, 65536, 0.5):byte(1, -1)",
            "208 223 204 128 209 255 127 206 0 1 0 0 202 63 0 0 0",
        ),
        (
            "cmsgpack.unpack(cmsgpack.pack(-2^40, 2^40, 0.1, -128, nil, 'x'))",
            "-1099511627776 1099511627776 0.1 -128 nil x",
        ),
        (
            "cmsgpack.unpack(cmsgpack.pack({a = {7}})).a[1], #cmsgpack.unpack(cmsgpack.pack(('x'):rep(300)))",
            "7 300",
        ),
        ("cmsgpack.unpack_one('\\1\\2', 1)", "-1 2"),
        ("struct.pack('>!4bi2s', -1, 258, 'a'):byte(1, -1)", "255 0 1 2 97 0"),
        ("struct.unpack('<Bc0hd', struct.pack('<Bc0hd', 2, 'ab', -2, 1.5))", "ab -2 1.5 14"),
        ("struct.size('!bd')", "16"),
        (
            "bit.tohex(65535, -2^31), bit.arshift(-256, 4), bit.rol(1, 33), bit.bxor(1, 2, 7), bit.tobit(2^32 + 1)",
            "0000FFFF -16 2 4 1",
        ),
    ]);
    assert_errors(&[
        ("struct.pack('i2147483648', 1)", "integral size overflow"),
        ("struct.unpack('bc0', '\\255')", "data string too short"),
        ("struct.unpack('b', 'a', -1)", "data string too short"),
        ("cmsgpack.unpack('\\129\\192\\1')", "table index is nil"),
        ("bit.band({})", "bad argument #1 to 'band' (number expected, got table)"),
    ]);
}

#[test]
fn eval_scripts_are_evicted_and_loaded_ones_stay() {
    let mut cache = new_cache();
    let loaded = cache.load(b"return 'loaded'").unwrap();
    let [used, unused] =
        ["return 'used'", "return 'unused'"].map(|source| cache.find_or_compile(source.as_bytes()).unwrap());
    for number in 0..1000 {
        cache.find_or_compile(format!("return {number}").as_bytes()).unwrap();
        assert!(cache.find(used.name.as_bytes()).is_some());
    }
    assert!(cache.contains(&loaded) && !cache.contains(unused.name.as_bytes()));
    assert_eq!((cache.count(), cache.evictions), (501, 502));
}

#[test]
fn long_strings_that_are_nearly_alike_take_linear_time() {
    // Of 1024 bytes, the stock hash reads the last and every 33rd before it: none of these digits.
    let source = "local t, head = {}, string.rep('x', 1010) for i = 100001, 200000 do t[#t + 1] = head .. i .. 'the tail' end return #t";
    assert_eq!(eval_within(&mut new_cache(), Duration::from_secs(20), source), ":100000");
}

#[test]
fn chance_and_time_come_from_the_caller() {
    let run = |seed| {
        let mut cache = ScriptCache::new(ticking(Duration::from_secs(1)), SmallRng::seed_from_u64(seed));
        cache.flush();
        eval(&mut cache, "return {-os.clock() + os.clock(), math.random(1e9)}")
    };
    assert!(run(1).starts_with(":1 ") && run(1) == run(1) && run(1) != run(2));
}
