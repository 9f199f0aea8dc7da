//! `closeranks capacity`, and the arithmetic behind it.

mod arithmetic;
mod command;
