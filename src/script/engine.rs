//! A sandboxed interpreter, and the running of one script in it.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::host::{Host, Loader};
use super::library::redis;
use super::reply::{self, Failure};
use super::run::{KEPT_BYTES, Registered, Run};
use super::shebang::Flags;
use super::vm::{Context, Error, Kept, Location, Stack, Table, Value, Vm};
use super::{frozen, sandbox};
use crate::resp::{CommandError, Writer};
use crate::time::Time;

/// Functions by their names in lower case.
pub type Functions = BTreeMap<String, Rc<Script>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Eval,
    Function,
}

pub struct Engine {
    vm: Rc<Vm>,
    kind: Kind,
    pub time: Rc<Time>,
    roots: OnceCell<Roots>,
    run: RefCell<Run>,
    /// Seeds the engines that replace it, which may happen during a run.
    successors: RefCell<SmallRng>,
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

impl Engine {
    pub fn new(kind: Kind, time: Rc<Time>, mut rng: SmallRng) -> Rc<Self> {
        let (vm, successors) = (Vm::new(), RefCell::new(SmallRng::from_rng(&mut rng)));
        let run = RefCell::new(Run::new(Rc::clone(&vm), Rc::clone(&time), rng));
        let engine = Rc::new(Self { vm, kind, time, roots: OnceCell::new(), run, successors });
        engine.enter(&mut Loader::patient(), |stack| {
            let api = redis::for_running(stack);
            if kind == Kind::Eval {
                stack.define(api, redis::EVAL_FUNCTIONS);
            }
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

    /// A fresh engine to take this one's place.
    pub fn successor(&self) -> Rc<Self> {
        Self::new(self.kind, Rc::clone(&self.time), SmallRng::from_rng(&mut self.successors.borrow_mut()))
    }

    pub fn used_bytes(&self) -> usize {
        self.vm.used_bytes()
    }

    fn roots(&self) -> &Roots {
        self.roots.get().expect("`new` sets the roots")
    }

    #[inline]
    #[allow(unsafe_code)]
    fn enter<T>(&self, host: &mut dyn Host, body: impl FnOnce(&mut Stack) -> T) -> T {
        let run = &mut *self.run.borrow_mut();
        // SAFETY: every `body` is in this file, where no function is given a Lua value from outside or catches a panic.
        let result = unsafe { self.vm.enter(&mut Context { host, state: run }, body) };
        run.reset();
        result
    }

    pub fn compile_script(
        self: &Rc<Self>,
        loader: &mut Loader,
        name: String,
        code: &[u8],
    ) -> Result<Script, CommandError> {
        self.enter(loader, |stack| match stack.compile(code, c"@user_script") {
            Ok(function) => {
                let code = Kept::new(&self.vm, stack, function);
                Ok(Script { name, description: None, flags: None, code, engine: Rc::clone(self) })
            }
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
            stack.with_run(|run| run.registered = Some(BTreeMap::new()));
            show_globals(stack, &self.roots().loading_globals);
            let outcome = stack.call(body, &[]);
            show_globals(stack, &self.roots().globals);
            if let Err(error) = outcome {
                let thrown = stack.error_value(error);
                let (text, _) = reply::describe_error(stack, thrown);
                return Err(CommandError::text(format_args!("ERR Error registering functions: {text}")));
            }
            let function = |(key, Registered { name, description, flags, code })| {
                (
                    key,
                    Rc::new(Script { name, description, flags: Some(flags), code, engine: Rc::clone(self) }),
                )
            };
            Ok(stack.with_run(|run| run.registered.take()).into_iter().flatten().map(function).collect())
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
