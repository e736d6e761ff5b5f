//! Where a module fills and copies memory.

use crate::ffi::{Sink, Slice};
use wasmparser::{FunctionBody, Operator, Parser, Payload, Result, TypeRef};

/// A `memory.fill` or `memory.copy` on memories of 32 bits.
#[repr(C)]
pub struct BulkInstruction {
    /// In the module.
    offset: usize,
    size: usize,
    is_copy: bool,
    to_memory: u32,
    /// Of a fill, the same.
    from_memory: u32,
    /// The most bytes that it can write.
    longest: u32,
}

#[repr(C)]
#[derive(Default)]
pub struct ModuleCounts {
    types: u32,
    /// With the imported ones.
    functions: u32,
}

/// The pages that the largest memory of any of its modules starts with. It may say anything of an invalid component.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_largest_memory(component: Slice<u8>) -> u64 {
    let sections = Parser::new(0).parse_all(component.items()).map_while(Result::ok).filter_map(|part| match part {
        Payload::MemorySection(memories) => Some(memories),
        _ => None,
    });
    sections.flatten().map_while(Result::ok).map(|memory| memory.initial).max().unwrap_or(0)
}

/// Lists them in order. It returns false for a module that is malformed.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_find_bulk_instructions(
    module: Slice<u8>,
    counts: &mut ModuleCounts,
    found: Sink<BulkInstruction>,
) -> bool {
    search_module(module.items(), counts, &found).is_ok()
}

fn search_module(module: &[u8], counts: &mut ModuleCounts, found: &Sink<BulkInstruction>) -> Result<()> {
    let mut is_wide = Vec::new();
    for part in Parser::new(0).parse_all(module) {
        match part? {
            Payload::TypeSection(groups) => {
                for group in groups {
                    counts.types += group?.types().len() as u32;
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    match import?.ty {
                        TypeRef::Func(_) | TypeRef::FuncExact(_) => counts.functions += 1,
                        TypeRef::Memory(memory) => is_wide.push(memory.memory64),
                        _ => {}
                    }
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    is_wide.push(memory?.memory64);
                }
            }
            Payload::CodeSectionEntry(body) => {
                counts.functions += 1;
                // Decoding is slow, and most functions do not even have the instructions' first bytes.
                if body.as_bytes().contains(&0xFC) {
                    search_function(&body, |memory| is_wide.get(memory as usize) == Some(&false), found)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn search_function(body: &FunctionBody, is_narrow: impl Fn(u32) -> bool, found: &Sink<BulkInstruction>) -> Result<()> {
    let mut reader = body.get_operators_reader()?;
    let mut constant = None;
    while !reader.eof() {
        let (operator, offset) = reader.read_with_offset()?;
        let longest = constant.take().unwrap_or(u32::MAX);
        let (is_copy, to_memory, from_memory) = match operator {
            Operator::MemoryFill { mem } => (false, mem, mem),
            Operator::MemoryCopy { dst_mem, src_mem } => (true, dst_mem, src_mem),
            Operator::I32Const { value } => {
                constant = Some(value as u32);
                continue;
            }
            _ => continue,
        };
        if is_narrow(to_memory) && is_narrow(from_memory) {
            let size = reader.original_position() - offset;
            found.put(BulkInstruction { offset, size, is_copy, to_memory, from_memory, longest });
        }
    }
    Ok(())
}
