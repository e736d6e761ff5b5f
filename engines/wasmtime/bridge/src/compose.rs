//! Joins an image's components into one. An import that no layer exports stays an import, for the host to satisfy.

use crate::ffi::{Slice, Status, Text, status};
use wac_graph::types::{Package, World, are_semver_compatible};
use wac_graph::{CompositionGraph, EncodeOptions, NodeId, PackageId};
use wasmtime::error::Context;
use wasmtime::{Result, bail, format_err};
use wasmtime_c_api::wasm_byte_vec_t;

#[repr(C)]
pub struct Input {
    name: Text,
    component: Slice<u8>,
}

#[derive(Clone, Copy)]
enum Progress {
    Unused,
    Wiring,
    Wired(NodeId),
}

struct Layer {
    name: String,
    package: PackageId,
    progress: Progress,
}

/// The first layer is the entry.
#[derive(Default)]
struct Composition {
    graph: CompositionGraph,
    layers: Vec<Layer>,
}

impl Composition {
    fn add(&mut self, input: &Input) -> Result<()> {
        let (name, bytes) = (input.name.text().into_owned(), input.component.items());
        if self.graph.packages().any(|package| package.bytes() == bytes) {
            return Ok(());
        }
        let key = format!("image:layer{}", self.layers.len());
        let package = Package::from_bytes(&key, None, bytes, self.graph.types_mut())
            .map_err(|error| format_err!("read {name}: {error:#}"))?;
        self.layers.push(Layer { name, package: self.graph.register_package(package)?, progress: Progress::Unused });
        Ok(())
    }

    fn world(&self, layer: usize) -> &World {
        &self.graph.types()[self.graph[self.layers[layer].package].ty()]
    }

    /// The layer and the export that satisfy an import. The very version asked for comes before a compatible one.
    fn provider(&self, importer: usize, import: &str) -> Result<Option<(usize, String)>> {
        let others = (1..self.layers.len()).filter(|&layer| layer != importer);
        let exports = others.flat_map(|layer| self.world(layer).exports.keys().map(move |export| (layer, export)));
        let mut offers: Vec<_> = exports.filter(|(_, export)| are_semver_compatible(export, import)).collect();
        if offers.iter().any(|(_, export)| *export == import) {
            offers.retain(|(_, export)| *export == import);
        }
        if let [(first, _), (second, _), ..] = offers[..] {
            let [importer, first, second] = [importer, first, second].map(|layer| &self.layers[layer].name);
            bail!("the import `{import}` of {importer} is ambiguous: both {first} and {second} export it");
        }
        Ok(offers.pop().map(|(layer, export)| (layer, export.clone())))
    }

    /// A layer is instantiated once, however many import from it.
    fn wire(&mut self, layer: usize) -> Result<NodeId> {
        if let Progress::Wired(instance) = self.layers[layer].progress {
            return Ok(instance);
        }
        self.layers[layer].progress = Progress::Wiring;
        let instance = self.graph.instantiate(self.layers[layer].package);
        for import in self.world(layer).imports.keys().cloned().collect::<Vec<_>>() {
            let Some((provider, export)) = self.provider(layer, &import)? else { continue };
            let [importer, exporter] = [layer, provider].map(|layer| self.layers[layer].name.clone());
            if let Progress::Wiring = self.layers[provider].progress {
                bail!("the import `{import}` of {importer} forms a cycle with {exporter}");
            }
            let provided = self.wire(provider)?;
            let argument = self.graph.alias_instance_export(provided, &export)?;
            self.graph
                .set_instantiation_argument(instance, &import, argument)
                .with_context(|| format!("the import `{import}` of {importer} does not fit {exporter}"))?;
        }
        self.layers[layer].progress = Progress::Wired(instance);
        Ok(instance)
    }

    fn encode(mut self) -> Result<Vec<u8>> {
        let entry = self.wire(0)?;
        if self.graph.get_instantiation_arguments(entry).next().is_none() {
            return Ok(self.graph[self.layers[0].package].bytes().to_vec());
        }
        for name in self.world(0).exports.keys().cloned().collect::<Vec<_>>() {
            let export = self.graph.alias_instance_export(entry, &name)?;
            self.graph.export(export, name)?;
        }
        // The compiler validates it next.
        Ok(self.graph.encode(EncodeOptions { validate: false, ..Default::default() })?)
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_compose(inputs: Slice<Input>, composed: &mut wasm_byte_vec_t) -> Status {
    status(|| {
        let mut composition = Composition::default();
        inputs.items().iter().try_for_each(|input| composition.add(input))?;
        composed.set_buffer(composition.encode()?);
        Ok(())
    })
}
