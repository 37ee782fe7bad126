//! What safe code can and cannot do with a bare interpreter.

use super::{Context, Nil, Stack, Table, Vm};
use crate::script::host::Loader;

fn in_vm<T>(body: impl FnOnce(&Vm, &mut Stack) -> T) -> T {
    let vm = Vm::new();
    // SAFETY: each test has one interpreter, and ends with its panic.
    unsafe {
        vm.enter(&mut Context { host: &mut Loader::patient(), state: &mut () }, |stack| body(&vm, stack))
    }
}

#[test]
fn a_table_that_lua_could_not_fill_is_refused() {
    let fits = |items, fields| in_vm(|_, stack| stack.try_table(items, fields).is_ok());
    assert_eq!(
        [fits(1000, 1000), fits(1 << 26, 0), fits(0, 1 << 26), fits(usize::MAX, 1)],
        [true, false, false, false]
    );
}

#[test]
fn no_global_makes_userdata_or_loads_bytecode() {
    for name in ["newproxy", "load", "loadstring", "loadfile", "dofile"] {
        assert!(in_vm(|_, stack| matches!(stack.get(Table::GLOBALS, name), Nil)), "{name}");
    }
}

#[test]
#[should_panic = "raised an error under Rust"]
fn an_error_does_not_jump_over_a_native_function() {
    in_vm(|_, stack| {
        let lose_the_key = stack.closure(
            |stack| {
                stack.for_each(Table::GLOBALS, |stack, _, _| {
                    let empty = stack.table(0, 0);
                    stack.replace_globals(empty);
                    Ok::<_, &str>(())
                })?;
                stack.give_nothing()
            },
            &[],
        );
        _ = stack.call(lose_the_key, &[]);
    });
}

#[test]
#[should_panic = "only an idle interpreter"]
fn nothing_is_collected_from_outside_during_a_call() {
    in_vm(|vm, _| vm.collect());
}
