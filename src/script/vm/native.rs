//! Calls from Lua into Rust: native functions, their errors, and the hook that lets the host stop a script.

use std::ffi::{CStr, c_int, c_void};
use std::{mem, ptr};

use mlua_sys as ffi;

use super::error::Error;
use super::stack::{Function, Push, Stack, Table, Value};
use super::{Context, HOOK_PERIOD, Shared, most_bytes, poll_after};

/// Steps that native functions may take between two questions to the host about whether to go on.
const WORK_PERIOD: usize = 1 << 16;
/// Where in the registry an error waits while Rust code returns.
const THROWN: &str = "thrown";

pub type Native = fn(&mut Stack) -> Outcome;
pub type Outcome = Result<Returned, Error>;

/// How a native function ends.
pub struct Returned(Ending);

enum Ending {
    /// With this many values from the top of the stack.
    Values(c_int),
    /// By running the C function that it captured, on the same arguments.
    Stock,
    /// Likewise, on the two values at the top of the stack.
    StockOnPair,
}

impl Ending {
    #[inline]
    fn slots(&self) -> c_int {
        match *self {
            Self::Values(count) => count,
            Self::Stock => 0,
            Self::StockOnPair => 2,
        }
    }
}

impl<'s> Stack<'s> {
    /// A Lua function that runs `native`, which finds `captured` through `Stack::captured`.
    pub fn closure(&mut self, native: Native, captured: &[Value]) -> Function<'s> {
        let count = c_int::from(u8::try_from(captured.len() + 1).expect("Lua counts upvalues in a byte"));
        self.reserve(count);
        // `run_stock` calls the first as this closure, and so with this closure's upvalues.
        if let [Value::Function(stock), ..] = captured {
            assert!(!self.has_upvalues(*stock), "a stock function has no upvalues");
        }
        // SAFETY: there is room for the upvalues, which the closure replaces. `trampoline` expects the first
        // to be a `Native`, and without the debug library no script can change it.
        unsafe {
            ffi::lua_pushlightuserdata(self.state, native as *mut c_void);
            captured.iter().for_each(|value| value.push(self.state));
            ffi::lua_pushcclosure(self.state, trampoline, count);
            self.claim_function()
        }
    }

    fn has_upvalues(&mut self, function: Function) -> bool {
        self.scope(|stack| {
            stack.put(function);
            stack.reserve(1);
            // SAFETY: there is room for the upvalue that this may push, which the end of the scope drops.
            !unsafe { ffi::lua_getupvalue(stack.state, -1, 1) }.is_null()
        })
    }

    /// What the running native function captured at `position`, or nil.
    #[inline]
    pub fn captured(&self, position: c_int) -> Value<'s> {
        if self.is_native && (0..u8::MAX.into()).contains(&position) {
            // SAFETY: a C function is running, and nothing changes its upvalues. Those that it lacks read as nil.
            unsafe { self.read(ffi::lua_upvalueindex(position + 2)) }
        } else {
            Value::Nil
        }
    }

    /// Ends a native function with one result.
    #[inline]
    pub fn give(&mut self, value: impl Push) -> Outcome {
        self.put(value);
        Ok(Returned(Ending::Values(1)))
    }

    /// Ends a native function with every value that `fill` leaves on the stack.
    pub fn give_all(&mut self, fill: impl FnOnce(&mut Self) -> Result<(), Error>) -> Outcome {
        let base = self.top;
        fill(self)?;
        Ok(Returned(Ending::Values(self.top - base)))
    }

    pub fn give_nothing(&self) -> Outcome {
        Ok(Returned(Ending::Values(0)))
    }

    /// Ends a native function by handing its arguments to the stock function that it captured first.
    pub fn run_stock(&self) -> Outcome {
        Ok(Returned(Ending::Stock))
    }

    /// Like `run_stock`, with two other arguments.
    pub fn run_stock_on(&mut self, first: impl Push, second: impl Push) -> Outcome {
        self.put(first);
        self.put(second);
        Ok(Returned(Ending::StockOnPair))
    }

    /// An error that raises `value` as it is.
    pub fn throw(&mut self, value: impl Push) -> Error {
        self.set(Table::REGISTRY, THROWN, value);
        Error::Thrown
    }

    /// The value that a script sees for `error`.
    pub fn error_value(&mut self, error: Error) -> Value<'s> {
        match error {
            Error::Message(message) => {
                let place = self.caller_prefix();
                self.push([place, message.as_bytes()].concat().as_slice())
            }
            Error::Argument(position, complaint) => {
                let (name, is_method) = self.running_name();
                let position = position - i32::from(is_method);
                self.error_value(Error::Message(format!(
                    "bad argument #{position} to '{name}' ({complaint})"
                )))
            }
            Error::Reply(reply) => {
                let table = self.table(0, 1);
                self.set(table, "err", reply.as_str());
                Value::Table(table)
            }
            Error::OutOfMemory => self.push("not enough memory"),
            Error::Thrown => {
                let thrown = self.get(Table::REGISTRY, THROWN);
                self.set(Table::REGISTRY, THROWN, false);
                thrown
            }
        }
    }

    /// "script:line: " for the code that called the running function.
    fn caller_prefix(&mut self) -> &'s [u8] {
        self.reserve(2);
        // SAFETY: there is room for the one string that this leaves.
        let prefix = unsafe {
            ffi::luaL_where(self.state, 1);
            self.claim_value()
        };
        self.bytes_of(prefix).unwrap_or_default()
    }

    /// The name by which the running function was called, and whether as a method.
    fn running_name(&self) -> (String, bool) {
        // SAFETY: zeroes are a valid `lua_Debug`. "n" fills in two C strings, of which the name may be null.
        unsafe {
            let mut frame: ffi::lua_Debug = mem::zeroed();
            if ffi::lua_getstack(self.state, 0, &mut frame) != 0 {
                ffi::lua_getinfo(self.state, c"n".as_ptr(), &mut frame);
            }
            if frame.name.is_null() {
                return ("?".to_owned(), false);
            }
            (
                CStr::from_ptr(frame.name).to_string_lossy().into_owned(),
                CStr::from_ptr(frame.namewhat) == c"method",
            )
        }
    }

    /// Lends `body` the current context. Asking for it again meanwhile panics.
    #[inline]
    pub fn with_context<T>(&mut self, body: impl FnOnce(&mut Self, &mut Context) -> T) -> T {
        let shared = self.shared;
        shared.with_context(|context| body(self, context)).expect("the context is not lent twice")
    }

    /// Counts steps of a native function's loop, which fails here once the script has to stop.
    #[inline]
    pub fn charge(&self, steps: usize) -> Result<(), Error> {
        let work = self.shared.work.get().saturating_add(steps);
        self.shared.work.set(work);
        if work < WORK_PERIOD { Ok(()) } else { self.shared.poll().and_then(|()| self.afford(0)) }
    }

    /// Fails unless Lua could hold this many more bytes.
    #[inline]
    pub fn afford(&self, bytes: usize) -> Result<(), Error> {
        let fits = self.shared.used_bytes.get().saturating_add(bytes) <= most_bytes();
        if fits { Ok(()) } else { Err(Error::OutOfMemory) }
    }
}

impl Shared {
    /// # Safety
    /// `state` must belong to a `Vm` that stays alive for 's.
    pub(super) unsafe fn of<'s>(state: *mut ffi::lua_State) -> &'s Self {
        let mut shared = ptr::null_mut();
        // SAFETY: `Vm::new` made this the allocator's data.
        unsafe {
            ffi::lua_getallocf(state, &mut shared);
            &*shared.cast()
        }
    }

    #[inline]
    fn with_context<T>(&self, body: impl FnOnce(&mut Context) -> T) -> Option<T> {
        let mut context = self.context.take()?;
        // SAFETY: `Vm::enter` borrows the context for as long as the pointer is set, and taking it out
        // makes this the only use of it. `body` works for any lifetime, so it cannot rely on 'static.
        let result = body(unsafe { context.as_mut() });
        self.context.set(Some(context));
        Some(result)
    }

    #[cold]
    pub(super) fn poll(&self) -> Result<(), Error> {
        self.work.set(0);
        let verdict = self.with_context(|context| context.host.poll()).unwrap_or(Ok(()));
        verdict.map_err(|reason| Error::Reply(reason.to_owned()))
    }
}

/// Runs `body` as Rust code. Its error is raised from here, where no frame owns anything.
///
/// # Safety
/// Lua must just have called a C function or a hook on `state`.
#[inline]
unsafe fn in_rust<T>(state: *mut ffi::lua_State, body: impl FnOnce(&mut Stack) -> Result<T, Error>) -> T {
    // SAFETY: a `Vm` is running this call, and any `Stack` further out is waiting for it.
    let mut stack = unsafe { Stack::new(state, Shared::of(state)) };
    let entry = Stack { ..stack };
    let was_in_lua = stack.shared.in_lua.replace(false);
    let outcome = body(&mut stack).map_err(|error| {
        // Dropping the function's own values leaves room for the error.
        let mut stack = entry;
        stack.scope(|_| ());
        let error = stack.error_value(error);
        stack.put(error);
    });
    stack.shared.in_lua.set(was_in_lua);
    // SAFETY: the error is on top of the stack, and Lua code only ever runs under `lua_pcall`.
    outcome.unwrap_or_else(|()| unsafe { ffi::lua_error(state) })
}

unsafe extern "C-unwind" fn trampoline(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: `Stack::closure` stored the `Native`. A stock function is called as Lua would call it, with its
    // arguments alone on the stack, and only once the Rust code has returned.
    unsafe {
        let native =
            mem::transmute::<*mut c_void, Native>(ffi::lua_touserdata(state, ffi::lua_upvalueindex(1)));
        let (Returned(ending), arg_count) = in_rust(state, |stack| {
            stack.is_native = true;
            let returned = native(stack)?;
            assert!(returned.0.slots() <= stack.top, "the results are still on the stack");
            stack.afford(0).map(|()| (returned, stack.arg_count))
        });
        match ending {
            Ending::Values(count) => return count,
            Ending::Stock => ffi::lua_settop(state, arg_count),
            Ending::StockOnPair => {
                (0..2).for_each(|_| ffi::lua_insert(state, 1));
                ffi::lua_settop(state, 2);
            }
        }
        ffi::lua_tocfunction(state, ffi::lua_upvalueindex(2)).map_or(0, |stock| stock(state))
    }
}

pub(super) unsafe extern "C-unwind" fn hook(state: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua has just called this as a hook.
    unsafe {
        in_rust(state, |stack| {
            let verdict = stack.shared.poll();
            // A stopped script fails again at every instruction, so that `pcall` cannot keep it alive.
            poll_after(state, if verdict.is_ok() { HOOK_PERIOD } else { 1 });
            verdict
        });
    }
}
