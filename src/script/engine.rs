//! A sandboxed interpreter, and the running of one script in it.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use bumpalo::Bump;

use super::functions::Functions;
use super::host::{Host, Loader, Run};
use super::library::{json, redis};
use super::reply;
use super::sandbox::{self, frozen};
use super::shebang::Flags;
use super::vm::{Error, Kept, Location, Stack, Table, Value, Vm};
use crate::resp::{CommandError, Protocol, Writer};

/// Larger buffers and arguments are not kept for the next script.
const KEPT_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Eval,
    Function,
}

pub struct Engine {
    vm: Rc<Vm>,
    kind: Kind,
    roots: OnceCell<Roots>,
    buffers: RefCell<(Writer, Bump)>,
}

struct Roots {
    /// The real table behind the read-only globals.
    globals: Kept,
    /// What stands in for it while a library loads.
    loading_globals: Kept,
    locator: Kept,
}

/// A compiled script, or a library's function.
pub struct Script {
    /// Its SHA-1 in hex, or the function's name.
    pub name: String,
    pub description: Option<Vec<u8>>,
    /// `None` for a script with no shebang, whose commands are judged one by one.
    pub flags: Option<Flags>,
    code: Kept,
    engine: Rc<Engine>,
}

#[derive(Debug)]
pub struct Failure {
    pub error: CommandError,
    /// Whether it came from a command, which has put it in the error statistics already.
    pub is_counted: bool,
}

impl Engine {
    pub fn new(kind: Kind) -> Rc<Self> {
        let replies = Writer { frames: Some(Vec::new()), ..Writer::default() };
        let buffers = RefCell::new((replies, Bump::new()));
        let engine = Rc::new(Self { vm: Vm::new(), kind, roots: OnceCell::new(), buffers });
        engine.enter(&mut Loader::patient(), |stack| {
            let api = redis::for_running(stack, kind);
            let globals = sandbox::install(stack, api);
            let api = redis::for_loading(stack);
            let loading_globals = sandbox::bare_globals(stack, api);
            let locator = stack.locator();
            engine.roots.get_or_init(|| Roots {
                globals: Kept::new(&engine.vm, stack, globals),
                loading_globals: Kept::new(&engine.vm, stack, loading_globals),
                locator: Kept::new(&engine.vm, stack, locator),
            });
        });
        engine.vm.collect();
        engine
    }

    pub fn used_bytes(&self) -> usize {
        self.vm.used_bytes()
    }

    fn roots(&self) -> &Roots {
        self.roots.get().expect("`new` sets the roots")
    }

    #[inline]
    pub(super) fn enter<T>(self: &Rc<Self>, host: &mut dyn Host, body: impl FnOnce(&mut Stack) -> T) -> T {
        let (replies, arena) = &mut *self.buffers.borrow_mut();
        replies.protocol = Protocol::Resp2;
        let json = json::Settings::default();
        let mut run = Run { host, engine: self, replies, arena, json, random_state: None, registered: None };
        let result = self.vm.enter(&mut run, body);
        if replies.bytes.capacity() + replies.frames.as_ref().map_or(0, Vec::capacity) > KEPT_BYTES {
            (replies.bytes, replies.frames) = (Vec::new(), Some(Vec::new()));
        }
        result
    }

    pub fn keep(self: &Rc<Self>, stack: &mut Stack, name: String, function: Value) -> Script {
        let code = Kept::new(&self.vm, stack, function);
        Script { name, description: None, flags: None, code, engine: Rc::clone(self) }
    }

    pub fn compile_script(
        self: &Rc<Self>,
        loader: &mut Loader,
        name: String,
        code: &[u8],
    ) -> Result<Script, CommandError> {
        self.enter(loader, |stack| match stack.compile(code, c"@user_script") {
            Ok(function) => Ok(self.keep(stack, name, Value::Function(function))),
            Err(error) => Err(compile_error(stack, "script (new function)", error)),
        })
    }

    /// Runs a library's code, and returns the functions that it registers.
    pub fn load_library(
        self: &Rc<Self>,
        loader: &mut Loader,
        code: &[u8],
    ) -> Result<Functions, CommandError> {
        self.enter(loader, |stack| {
            let body = stack
                .compile(code, c"@user_function")
                .map_err(|error| compile_error(stack, "function", error))?;
            stack.with_run(|_, run| run.registered = Some(Functions::new()));
            show_globals(stack, &self.roots().loading_globals);
            let outcome = stack.call(body, &[]);
            show_globals(stack, &self.roots().globals);
            if let Err(error) = outcome {
                let thrown = stack.error_value(error);
                let (text, _) = reply::describe_error(stack, thrown);
                return Err(CommandError::text(format_args!("ERR Error registering functions: {text}")));
            }
            Ok(stack.with_run(|_, run| run.registered.take().unwrap_or_default()))
        })
    }
}

fn table<'s>(stack: &mut Stack<'s>, kept: &Kept) -> Table<'s> {
    kept.get(stack).table().expect("a table was kept")
}

fn show_globals(stack: &mut Stack, contents: &Kept) {
    let contents = table(stack, contents);
    frozen::point_view_at(stack, Table::GLOBALS, contents);
}

fn compile_error(stack: &mut Stack, what: &str, error: Error) -> CommandError {
    let thrown = stack.error_value(error);
    let (text, _) = reply::describe_error(stack, thrown);
    CommandError::text(format_args!(
        "ERR Error compiling {what}: {}",
        text.strip_prefix("ERR ").unwrap_or(&text)
    ))
}

impl Script {
    pub fn kind(&self) -> Kind {
        self.engine.kind
    }

    /// Runs the script and writes its result. After a failure, `out` may hold part of a reply.
    pub fn run(
        &self,
        host: &mut dyn Host,
        keys: &[&[u8]],
        arguments: &[&[u8]],
        out: &mut Writer,
    ) -> Result<(), Failure> {
        let roots = self.engine.roots();
        self.engine.enter(host, |stack| {
            let (Ok(keys), Ok(arguments)) = (array_of(stack, keys), array_of(stack, arguments)) else {
                return Err(Failure { error: CommandError::Err("not enough memory"), is_counted: false });
            };
            let inputs = [keys, arguments];
            let (locator, code) = (roots.locator.get(stack), self.code.get(stack));
            let outcome = match self.kind() {
                Kind::Function => stack.call_locating(locator, code, &inputs),
                Kind::Eval => {
                    let globals = table(stack, &roots.globals);
                    set_inputs(stack, globals, inputs);
                    let outcome = stack.call_locating(locator, code, &[]);
                    if self.engine.used_bytes() > KEPT_BYTES {
                        set_inputs(stack, globals, [Value::Boolean(false); 2]);
                    }
                    outcome
                }
            };
            match outcome {
                Ok(result) => reply::write_result(stack, result, out),
                Err((thrown, location)) => Err(self.failure(stack, thrown, location)),
            }
        })
    }

    #[cold]
    fn failure<'s>(&self, stack: &mut Stack<'s>, thrown: Value<'s>, location: Option<Location>) -> Failure {
        let (mut text, is_counted) = reply::describe_error(stack, thrown);
        if let Some(Location { source, line }) = location {
            text += &format!(" script: {}, on {source}:{line}.", self.name);
        }
        Failure { error: CommandError::Text(text.into()), is_counted }
    }
}

fn set_inputs(stack: &mut Stack, globals: Table, [keys, arguments]: [Value; 2]) {
    stack.set(globals, "KEYS", keys);
    stack.set(globals, "ARGV", arguments);
}

fn array_of<'s>(stack: &mut Stack<'s>, strings: &[&[u8]]) -> Result<Value<'s>, Error> {
    let array = stack.try_table(strings.len(), 0)?;
    (1..).zip(strings).for_each(|(index, string)| stack.set_index(array, index, *string));
    Ok(Value::Table(array))
}
