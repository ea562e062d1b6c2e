//! The globals that scripts see, and the means by which no script changes them for another.
//!
//! Lua has no read-only tables, so each shared table is sealed: scripts get an empty stand-in,
//! whose hidden metatable reads from the real table and refuses writes. The functions that pass
//! over metatables are guarded in [`super::library`]. A real table never reaches a script.

use super::fault::{Fault, Outcome};
use super::library;
use super::lua::{Handle, Stack, Table, Value};

const READ_ONLY: &str = "Attempt to modify a readonly table";

pub struct Sandbox {
    /// The address of each stand-in, and the real table behind it.
    sealed: Vec<(usize, Handle)>,
    /// The real table of globals.
    pub globals: Handle,
}

impl Sandbox {
    /// Replaces the globals of a new interpreter.
    pub fn build(stack: &Stack) -> Outcome<Self> {
        stack.push_table(0)?;
        let mut sandbox = Self { sealed: Vec::new(), globals: stack.keep()? };
        stack.push_globals()?;
        stack.take(|stock| sandbox.fill(stack, as_table(stock)))?;

        stack.push_kept(sandbox.globals)?;
        stack.push_wrapped("__index", || stack.push_native(refuse_unknown_global))?;
        stack.set_metatable();
        stack.push_wrapped("__index", || stack.push_native(refuse_unknown_global))?;
        let shown = sandbox.seal(stack, None)?;
        let globals = sandbox.seal(stack, Some(shown))?;
        sandbox.define(stack, "_G", globals)?;
        stack.push_kept(globals)?;
        stack.set_globals();
        Ok(sandbox)
    }

    fn fill(&mut self, stack: &Stack, stock: Table) -> Outcome {
        stack.push_kept(self.globals)?;
        library::add_base(stack, stock)?;
        stack.take(|_| ());
        for (name, add) in library::LIBRARIES {
            stock.field(name, |stock| {
                stack.push_table(0)?;
                add(stack, if let Value::Table(table) = stock { Some(table) } else { None })
            })?;
            let library = self.seal(stack, None)?;
            self.define(stack, name, library)?;
            match name {
                "redis" => self.define(stack, "server", library)?,
                "string" => self.serve_strings(stack, library)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Gives strings their methods, from the library that was sealed last.
    fn serve_strings(&mut self, stack: &Stack, library: Handle) -> Outcome {
        let (_, methods) = self.sealed[self.sealed.len() - 1];
        stack.push_wrapped("__index", || stack.push_kept(library))?;
        let shown = self.seal(stack, None)?;
        stack.push_string("")?;
        stack.push_wrapped("__index", || stack.push_kept(methods))?;
        stack.set_with("__metatable", || stack.push_kept(shown))?;
        stack.set_metatable();
        stack.take(|_| Ok(()))
    }

    fn define(&self, stack: &Stack, name: &str, value: Handle) -> Outcome {
        stack.push_kept(self.globals)?;
        stack.set_with(name, || stack.push_kept(value))?;
        stack.take(|_| Ok(()))
    }

    /// Pops a table, and returns its stand-in, for which `getmetatable` gives `shown` or false.
    fn seal(&mut self, stack: &Stack, shown: Option<Handle>) -> Outcome<Handle> {
        let real = stack.keep()?;
        stack.push_table(0)?;
        stack.push_wrapped("__index", || stack.push_kept(real))?;
        stack.set_with("__newindex", || stack.push_native(|_| Err(Fault::new(READ_ONLY))))?;
        stack.set_with("__metatable", || match shown {
            Some(shown) => stack.push_kept(shown),
            None => stack.push(Value::Boolean(false)),
        })?;
        stack.set_metatable();
        stack.take(|stand_in| {
            self.sealed.push((as_table(stand_in).address(), real));
            stack.push(stand_in)
        })?;
        stack.keep()
    }
}

fn as_table(value: Value) -> Table {
    match value {
        Value::Table(table) => table,
        _ => unreachable!("the sandbox is built of tables"),
    }
}

fn refuse_unknown_global(stack: &Stack) -> Outcome {
    Err(match stack.as_string(2).map(String::from_utf8_lossy) {
        Some(name) => {
            Fault::new(format!("Script attempted to access nonexistent global variable '{name}'"))
        }
        None => Fault::new("Second argument to luaProtectedTableError must be a string or number"),
    })
}

/// The real table, if the first argument is a stand-in.
pub fn behind_first(stack: &Stack) -> Option<Handle> {
    let Value::Table(table) = stack.argument(1) else { return None };
    let (address, sealed) = (table.address(), &stack.context().sandbox.get()?.sealed);
    sealed.iter().find(|(stand_in, _)| *stand_in == address).map(|&(_, real)| real)
}

/// Guards a function that changes its first argument.
pub fn refuse_sealed(stack: &mut Stack) -> Outcome {
    behind_first(stack).map_or(Ok(()), |_| Err(Fault::bare(READ_ONLY)))
}

/// Guards a function that reads its first argument raw, and neither changes nor returns it.
pub fn look_behind(stack: &mut Stack) -> Outcome {
    if let Some(real) = behind_first(stack) {
        stack.push_kept(real)?;
        stack.replace_argument(1);
    }
    Ok(())
}
