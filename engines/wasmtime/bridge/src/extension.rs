//! Interfaces that one shim adds for one component. A shim that makes none links none of their code.

use crate::host::Host;
use wasmtime::Result;
use wasmtime::component::Linker;

type Definitions = dyn Fn(&mut Linker<Host>) -> Result<()> + Send + Sync;

/// It lives until the process ends, since a component is linked again when better code comes.
pub struct Extension(Box<Definitions>);

impl Extension {
    pub fn leak(define: impl Fn(&mut Linker<Host>) -> Result<()> + Send + Sync + 'static) -> &'static Self {
        Box::leak(Box::new(Self(Box::new(define))))
    }

    pub fn add_to(&self, linker: &mut Linker<Host>) -> Result<()> {
        (self.0)(linker)
    }
}
