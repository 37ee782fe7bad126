//! A blocking client that hides nothing of the wire. Any I/O failure fails the test.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::TcpStream;
use std::time::Duration;

use zest::text::split_words;

use super::{PATIENCE, Reply, wait_until};

/// How long a connection must stay silent to count as quiet.
const QUIET: Duration = Duration::from_millis(60);

pub struct Client {
    stream: BufReader<TcpStream>,
}

impl Client {
    pub fn connect(port: u16) -> io::Result<Self> {
        TcpStream::connect(("127.0.0.1", port)).and_then(Self::over)
    }

    /// Speaks over an open socket, such as one that a mock has accepted.
    pub fn over(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Self { stream: BufReader::new(socket) })
    }

    /// The buffered socket, for bytes that are not replies.
    pub fn stream(&mut self) -> &mut BufReader<TcpStream> {
        &mut self.stream
    }

    #[track_caller]
    pub fn send_raw(&mut self, bytes: impl AsRef<[u8]>) {
        self.stream.get_mut().write_all(bytes.as_ref()).expect("the server takes the request");
    }

    /// Sends a command, written as for [`words`], without reading its reply.
    #[track_caller]
    pub fn send(&mut self, command: &str) {
        self.send_raw(encode(&words(command)));
    }

    #[track_caller]
    pub fn read(&mut self) -> Reply {
        Reply::read(&mut self.stream).expect("a reply")
    }

    #[track_caller]
    pub fn call(&mut self, command: &str) -> Reply {
        self.call_with(&words(command))
    }

    #[track_caller]
    pub fn call_with(&mut self, arguments: &[impl AsRef<[u8]>]) -> Reply {
        self.send_raw(encode(arguments));
        self.read()
    }

    #[track_caller]
    pub fn pipeline(&mut self, commands: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Reply> {
        let requests: Vec<_> = commands.into_iter().map(|command| encode(&words(command.as_ref()))).collect();
        self.send_raw(requests.concat());
        requests.iter().map(|_| self.read()).collect()
    }

    /// Calls a command that must not fail.
    #[track_caller]
    pub fn run(&mut self, command: &str) -> Reply {
        let reply = self.call(command);
        assert!(!matches!(reply, Reply::Error(_) | Reply::Closed), "{command} gave {reply}");
        reply
    }

    /// Calls a command and compares its reply. After `!unordered` or `!pairs`, the order of the reply's
    /// elements or pairs is free.
    #[track_caller]
    pub fn check(&mut self, command: &str, expected: &str) {
        let (width, command) = match command.split_once(' ') {
            Some(("!unordered", command)) => (Some(1), command),
            Some(("!pairs", command)) => (Some(2), command),
            _ => (None, command),
        };
        let arrange = |reply: Reply| width.into_iter().fold(reply, Reply::unordered);
        compare(command, &arrange(self.call(command)), &arrange(Reply::parse(expected)));
    }

    /// Reads one reply or pushed message, and compares it.
    #[track_caller]
    pub fn expect(&mut self, expected: &str) {
        compare("reading", &self.read(), &Reply::parse(expected));
    }

    #[track_caller]
    pub fn expect_quiet(&mut self) {
        self.stream.get_ref().set_read_timeout(Some(QUIET)).unwrap();
        let quiet = self.stream.fill_buf().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.stream.get_ref().set_read_timeout(Some(PATIENCE)).unwrap();
        assert!(quiet, "expected silence, got {}", self.read());
    }

    /// Sends a command and checks that it waits.
    #[track_caller]
    pub fn block(&mut self, command: &str) {
        // One write, so that the PONG shows that the server has seen the command too.
        self.send_raw([encode(&["PING"]), encode(&words(command))].concat());
        self.expect("+PONG");
        self.expect_quiet();
    }

    /// Repeats a command until it gives the expected reply.
    #[track_caller]
    pub fn wait_for(&mut self, command: &str, expected: &str) {
        let pattern = Reply::parse(expected);
        wait_until(&format!("{command} gives {expected}"), || self.call(command).matches(&pattern));
    }

    /// Runs lines of `COMMAND -> reply`. The arrow may instead start the next line; after a line with
    /// an arrow, it reads one more reply. A command with no arrow must not fail. `#` starts a comment line.
    #[track_caller]
    pub fn transcript(&mut self, lines: &str) {
        let mut lines =
            lines.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
        while let Some(line) = lines.next() {
            if let Some(expected) = line.strip_prefix("-> ") {
                self.expect(expected);
            } else if let Some((command, expected)) = line.split_once(" -> ") {
                self.check(command.trim_end(), expected);
            } else if let Some(next) = lines.next_if(|next| next.starts_with("-> ")) {
                self.check(line, &next["-> ".len()..]);
            } else {
                self.run(line);
            }
        }
    }

    /// One field of INFO.
    #[track_caller]
    pub fn info(&mut self, field: &str) -> String {
        let info = self.run("INFO everything").text();
        let value = info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap_or_else(|| panic!("INFO has no {field}")).into()
    }

    #[track_caller]
    pub fn info_number(&mut self, field: &str) -> usize {
        self.info(field).parse().expect("a number")
    }
}

#[track_caller]
fn compare(action: &str, reply: &Reply, expected: &Reply) {
    assert!(reply.matches(expected), "{action}\n     got {reply}\nexpected {expected}");
}

/// Splits a command in redis-cli's quoting. `m{1..3}` gives `m1 m2 m3`, and `"0 m{1..2}"` gives `0 m1 0 m2`.
#[track_caller]
pub fn words(command: &str) -> Vec<Vec<u8>> {
    let words = split_words(command.as_bytes()).expect("balanced quotes");
    words.into_iter().flat_map(|word| expand_range(&word).unwrap_or_else(|| vec![word])).collect()
}

fn expand_range(word: &[u8]) -> Option<Vec<Vec<u8>>> {
    let word = str::from_utf8(word).ok()?;
    let range = &word[word.find('{')?..];
    let range = &range[..=range.find('}')?];
    let (first, last) = range[1..range.len() - 1].split_once("..")?;
    let copies =
        (first.parse::<i64>().ok()?..=last.parse().ok()?).map(|n| word.replace(range, &n.to_string()));
    Some(copies.flat_map(|copy| copy.split(' ').map(Vec::from).collect::<Vec<_>>()).collect())
}

/// One request in RESP.
pub fn encode(arguments: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut request = format!("*{}\r\n", arguments.len()).into_bytes();
    for argument in arguments.iter().map(AsRef::as_ref) {
        request.extend([format!("${}\r\n", argument.len()).as_bytes(), argument, b"\r\n"].concat());
    }
    request
}
