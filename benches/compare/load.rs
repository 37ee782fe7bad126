//! The load generator: a thread polls its connections, and counts replies off without building them.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use crate::Result;
use crate::link::{Endpoints, Stream, Via};
use crate::template::{Cursor, Generator};

const PATIENCE: Duration = Duration::from_secs(120);

/// Keeps `depth` requests in flight on each connection, until the cycles are done or the time is up.
pub struct Load {
    pub via: Via,
    pub connections: usize,
    pub depth: usize,
    pub cycles: u64,
    pub duration: Duration,
}

#[derive(Default)]
pub struct Outcome {
    pub requests: usize,
    pub reply_bytes: usize,
    pub elapsed: Duration,
}

impl Load {
    /// Shares the connections out among a thread for each generator.
    pub fn run(&self, endpoints: &Endpoints, generators: Vec<Generator>) -> Result<Outcome> {
        let (threads, mut total) = (generators.len(), Outcome::default());
        thread::scope(|scope| {
            let spawn = |(thread, generator)| {
                let share = self.connections * thread / threads..self.connections * (thread + 1) / threads;
                scope.spawn(move || {
                    self.run_share(endpoints, share, generator).map_err(|error| error.to_string())
                })
            };
            for thread in Vec::from_iter(generators.into_iter().enumerate().map(spawn)) {
                let own = thread.join().expect("the load generator does not panic")?;
                (total.requests, total.reply_bytes) =
                    (total.requests + own.requests, total.reply_bytes + own.reply_bytes);
                total.elapsed = total.elapsed.max(own.elapsed);
            }
            Ok(total)
        })
    }

    fn run_share(
        &self,
        endpoints: &Endpoints,
        share: Range<usize>,
        mut generator: Generator,
    ) -> Result<Outcome> {
        let open = |index| Connection::open(endpoints, self.via, index);
        let mut connections = share.map(open).collect::<Result<Vec<_>>>()?;
        let (start, mut outcome, mut is_busy) = (Instant::now(), Outcome::default(), true);
        while std::mem::take(&mut is_busy) {
            outcome.elapsed = start.elapsed();
            if outcome.elapsed > self.duration + PATIENCE {
                return Err("the server stopped answering".into());
            }
            let cycles = if outcome.elapsed < self.duration { self.cycles } else { 0 };
            for connection in &mut connections {
                outcome.reply_bytes += connection.poll()?;
                if connection.is_idle() {
                    outcome.requests += connection.send(&mut generator, self.depth, cycles)?;
                }
                is_busy |= !connection.is_idle();
            }
        }
        Ok(Outcome { elapsed: start.elapsed(), ..outcome })
    }
}

struct Connection {
    stream: Box<dyn Stream>,
    cursor: Cursor,
    output: Vec<u8>,
    written: usize,
    input: Vec<u8>,
    filled: usize,
    /// RESP values still to come, nested ones included.
    awaited: usize,
    /// Bytes of a bulk string still to pass over.
    skip: usize,
}

impl Connection {
    /// Waits for a first reply, so that the time to accept is not measured.
    fn open(endpoints: &Endpoints, via: Via, index: usize) -> Result<Self> {
        let mut connection = Self {
            stream: endpoints.connect(via)?,
            cursor: Cursor::new(index),
            output: if via == Via::Resp3 { "HELLO 3\r\n" } else { "PING\r\n" }.into(),
            written: 0,
            input: vec![0; 1 << 16],
            filled: 0,
            awaited: 1,
            skip: 0,
        };
        let start = Instant::now();
        while !connection.is_idle() && start.elapsed() < PATIENCE {
            connection.poll()?;
        }
        Ok(connection)
    }

    fn is_idle(&self) -> bool {
        self.awaited == 0 && self.skip == 0
    }

    /// Sends a batch, and returns its size. A cycle once begun is finished, as it may restore the data.
    fn send(&mut self, generator: &mut Generator, depth: usize, cycles: u64) -> Result<usize> {
        self.output.clear();
        self.written = 0;
        while self.awaited < depth && (generator.cycles < cycles || self.cursor.is_mid_cycle()) {
            generator.write_next(&mut self.cursor, &mut self.output);
            self.awaited += 1;
        }
        self.flush().map(|()| self.awaited)
    }

    fn flush(&mut self) -> Result<()> {
        if self.written < self.output.len() {
            self.written += transferred(self.stream.write(&self.output[self.written..]))?;
        }
        Ok(())
    }

    /// Counts off the values that have arrived, and returns the bytes read.
    fn poll(&mut self) -> Result<usize> {
        if self.is_idle() {
            return Ok(0);
        }
        self.flush()?;
        let read = transferred(self.stream.read(&mut self.input[self.filled..]))?;
        let (end, mut at) = (self.filled + read, self.skip);
        while let Some(len) =
            self.input.get(at..end).and_then(|rest| rest.iter().position(|&byte| byte == b'\n'))
        {
            let line = &self.input[at..at + len - 1];
            let number = || line[1..].iter().fold(0, |number, digit| number * 10 + usize::from(digit - b'0'));
            at += len + 1;
            self.awaited -= 1;
            match line {
                [b'-', error @ ..] => return Err(String::from_utf8_lossy(error).into()),
                [_, b'-', ..] => {}
                [b'$' | b'=', ..] => at += number() + 2,
                [b'*' | b'~', ..] => self.awaited += number(),
                [b'%', ..] => self.awaited += 2 * number(),
                _ => {}
            }
        }
        (self.skip, self.filled) = (at.saturating_sub(end), end.saturating_sub(at));
        self.input.copy_within(end - self.filled..end, 0);
        Ok(read)
    }
}

fn transferred(result: io::Result<usize>) -> Result<usize> {
    match result {
        Ok(0) => Err("the server closed a connection".into()),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
        result => Ok(result?),
    }
}
