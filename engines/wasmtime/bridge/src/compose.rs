//! Joins components into one. An import that has no wire stays an import, for the host to satisfy.

use crate::ffi::{Slice, Status, Text, status};
use std::collections::BTreeMap;
use wac_graph::types::Package;
use wac_graph::{CompositionGraph, EncodeOptions, NodeId};
use wasmtime::error::Context;
use wasmtime::{Result, format_err};
use wasmtime_c_api::wasm_byte_vec_t;

#[repr(C)]
pub struct Input {
    name: Text,
    component: Slice<u8>,
}

/// One input's import, and the export of another that satisfies it.
#[repr(C)]
pub struct Wire {
    importer: usize,
    wanted: Text,
    exporter: usize,
    offered: Text,
}

struct Composition<'a> {
    inputs: &'a [Input],
    graph: CompositionGraph,
    instances: BTreeMap<usize, NodeId>,
}

impl Composition<'_> {
    /// An input is instantiated once, however many import from it.
    fn instance(&mut self, index: usize) -> Result<NodeId> {
        if let Some(&instance) = self.instances.get(&index) {
            return Ok(instance);
        }
        let Input { name, component } = &self.inputs[index];
        let package =
            Package::from_bytes(&format!("image:layer{index}"), None, component.items(), self.graph.types_mut())
                .map_err(|error| format_err!("read {}: {error:#}", name.text()))?;
        let package = self.graph.register_package(package)?;
        Ok(*self.instances.entry(index).or_insert(self.graph.instantiate(package)))
    }

    fn connect(&mut self, wire: &Wire) -> Result<()> {
        let (importer, exporter) = (self.instance(wire.importer)?, self.instance(wire.exporter)?);
        let argument = self.graph.alias_instance_export(exporter, &wire.offered.text())?;
        self.graph.set_instantiation_argument(importer, &wire.wanted.text(), argument).with_context(|| {
            let [importer, exporter] = [wire.importer, wire.exporter].map(|index| self.inputs[index].name.text());
            format!("the import `{}` of {importer} does not fit {exporter}", wire.wanted.text())
        })
    }
}

/// The result has the first input's `exports`.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_compose(
    inputs: Slice<Input>,
    wires: Slice<Wire>,
    exports: Slice<Text>,
    composed: &mut wasm_byte_vec_t,
) -> Status {
    status(|| {
        let mut whole = Composition { inputs: inputs.items(), graph: Default::default(), instances: BTreeMap::new() };
        let entry = whole.instance(0)?;
        wires.items().iter().try_for_each(|wire| whole.connect(wire))?;
        for name in exports.items().iter().map(Text::text) {
            let export = whole.graph.alias_instance_export(entry, &name)?;
            whole.graph.export(export, name)?;
        }
        // The compiler validates it next.
        composed.set_buffer(whole.graph.encode(EncodeOptions { validate: false, ..Default::default() })?);
        Ok(())
    })
}
