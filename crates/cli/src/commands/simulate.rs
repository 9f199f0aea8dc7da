//! `closeranks simulate`.

use crate::{Error, Verdict};

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: &Arguments) -> Result<Verdict, Error> {
    Err(Error::Usage("not built".into()))
}
