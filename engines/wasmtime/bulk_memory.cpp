#include "bulk_memory.h"

#include <wasmtime/wat.h>

#include <algorithm>
#include <array>
#include <string>

#include "errors.h"
#include "lend.h"
#include "wherry/wasm.h"

namespace wherry {
namespace {

using Buffer = std::vector<std::uint8_t>;
using bridge::BulkInstruction;

constexpr std::uint32_t kPiece = 256 << 10;
constexpr std::uint64_t kHarmlessPages = 32;
constexpr unsigned kDeepestNesting = 100;

// A component's sections, and then a module's.
constexpr std::uint8_t kModuleSection = 1;
constexpr std::uint8_t kComponentSection = 4;
constexpr std::uint8_t kTypeSection = 1;
constexpr std::uint8_t kFunctionSection = 3;
constexpr std::uint8_t kCodeSection = 10;

constexpr std::uint8_t kCall = 0x10;
constexpr std::array<std::uint8_t, 6> kTakesThreeI32s{0x60, 3, 0x7F, 0x7F, 0x7F, 0};

// What is out of bounds must trap before anything is written. So an empty instruction tries the end first, and one
// whose end wraps around is left whole. The server gets its turn at the head of the loop.
constexpr const char* kFill = R"((module (func (param $to i32) (param $byte i32) (param $left i32)
  (block $rest
    (br_if $rest (i32.le_u (local.get $left) PIECE))
    (br_if $rest (i32.lt_u (i32.add (local.get $to) (local.get $left)) (local.get $to)))
    (FILL (i32.add (local.get $to) (local.get $left)) (local.get $byte) (i32.const 0))
    (loop $pieces
      (local.set $left (i32.sub (local.get $left) PIECE))
      (FILL (i32.add (local.get $to) (local.get $left)) (local.get $byte) PIECE)
      (br_if $pieces (i32.gt_u (local.get $left) PIECE))))
  (FILL (local.get $to) (local.get $byte) (local.get $left)))))";

constexpr const char* kCopy = R"((module (func (param $to i32) (param $from i32) (param $left i32)
  (block $rest
    (br_if $rest (i32.le_u (local.get $left) PIECE))
    (br_if $rest (i32.lt_u (i32.add (local.get $to) (local.get $left)) (local.get $to)))
    (br_if $rest (i32.lt_u (i32.add (local.get $from) (local.get $left)) (local.get $from)))
    (COPY (i32.add (local.get $to) (local.get $left)) (i32.add (local.get $from) (local.get $left)) (i32.const 0))
    (loop $pieces
      (local.set $left (i32.sub (local.get $left) PIECE))
      (if (i32.gt_u (local.get $to) (local.get $from))
        (then
          (COPY (i32.add (local.get $to) (local.get $left)) (i32.add (local.get $from) (local.get $left)) PIECE))
        (else
          (COPY (local.get $to) (local.get $from) PIECE)
          (local.set $to (i32.add (local.get $to) PIECE))
          (local.set $from (i32.add (local.get $from) PIECE))))
      (br_if $pieces (i32.gt_u (local.get $left) PIECE))))
  (COPY (local.get $to) (local.get $from) (local.get $left)))))";

void append(Buffer& out, Bytes bytes) { out.insert(out.end(), bytes.begin(), bytes.end()); }

// A number may be padded. Keeping each one's width leaves the code where the module's DWARF says that it is.
void append_number(Buffer& out, std::uint64_t value, std::size_t width = 1) {
  for (std::size_t written = 1; value >= 0x80 || written < width; ++written, value >>= 7) out.push_back(value | 0x80);
  out.push_back(value);
}

void append_sized(Buffer& out, Bytes content, std::size_t width = 1) {
  append_number(out, content.size(), width);
  append(out, content);
}

struct Number {
  std::uint64_t value = 0;
  std::size_t width = 0;
};

// The bytes have been parsed before, and are well formed.
Number take_number(Bytes& bytes) {
  Number number;
  for (bool more = true; more; bytes = bytes.subspan(1)) {
    number.value |= std::uint64_t{bytes.front() & 0x7FU} << (7 * number.width++);
    more = bytes.front() >= 0x80;
  }
  return number;
}

// Starts the new content of a section that gains entries, and leaves the old entries in `content`.
Buffer count_with(std::size_t added, Bytes& content) {
  const Number count = take_number(content);
  Buffer out;
  append_number(out, count.value + added, count.width);
  return out;
}

void replace_all(std::string& text, const std::string& word, const std::string& with) {
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at))
    text.replace(at, word.size(), with);
}

// The entry in a code section of the function that stands for an instruction.
Buffer assemble_stand_in(const BulkInstruction& instruction) {
  const std::string to = std::to_string(instruction.to_memory);
  std::string text = instruction.is_copy ? kCopy : kFill;
  replace_all(text, "FILL", "memory.fill " + to);
  replace_all(text, "COPY", "memory.copy " + to + " " + std::to_string(instruction.from_memory));
  replace_all(text, "PIECE", "(i32.const " + std::to_string(kPiece) + ")");
  wasm_byte_vec_t module{};
  throw_if(wasmtime_wat2wasm(text.data(), text.size(), &module), Code::Internal, "assemble a loop");
  Buffer entry;
  for_each_section({reinterpret_cast<const std::uint8_t*>(module.data), module.size}, [&](const WasmSection& section) {
    if (section.id == kCodeSection) append(entry, section.content.subspan(1));
  });
  wasm_byte_vec_delete(&module);
  return entry;
}

bool is_dwarf(const WasmSection& section) {
  if (section.id != WasmSection::kCustom) return false;
  Bytes name = section.content;
  take_number(name);
  return std::string_view(reinterpret_cast<const char*>(name.data()), name.size()).starts_with(".debug_");
}

// The stand-ins and their type go after the module's own, so no index changes.
class ModuleSplit {
 public:
  explicit ModuleSplit(Bytes module) : module_(module) {
    const auto add = [](void* list, BulkInstruction each) noexcept {
      if (each.longest > kPiece) static_cast<std::vector<BulkInstruction>*>(list)->push_back(each);
    };
    if (!bridge::wherry_find_bulk_instructions(bridge::lend(module), &counts_, {&instructions_, add})) {
      instructions_.clear();  // The compiler says what is wrong.
    }
    for (const BulkInstruction& each : instructions_) {
      if (stand_in_for(each) == stand_ins_.size()) stand_ins_.push_back(each);
      moves_code_ = moves_code_ || call_for(each).size() > each.size;
    }
  }

  void append_to(Buffer& out) const {
    if (instructions_.empty()) {
      append_sized(out, module_);
      return;
    }
    Buffer module;
    append(module, module_.first(kWasmHeaderSize));
    for_each_section(module_, [&](const WasmSection& section) {
      if (section.id == kTypeSection || section.id == kFunctionSection || section.id == kCodeSection) {
        module.push_back(section.id);
        append_sized(module, section.id == kCodeSection ? code(section.content) : declarations(section));
      } else if (!(moves_code_ && is_dwarf(section))) {  // No lines in a backtrace are better than wrong ones.
        append(module, section.whole);
      }
    });
    append_sized(out, module);
  }

 private:
  std::size_t stand_in_for(const BulkInstruction& instruction) const {
    const auto does_the_same = [&](const BulkInstruction& other) {
      return other.is_copy == instruction.is_copy && other.to_memory == instruction.to_memory &&
             other.from_memory == instruction.from_memory;
    };
    return std::ranges::find_if(stand_ins_, does_the_same) - stand_ins_.begin();
  }

  // It is longer than the instruction only if that is a fill, in a module of over 16,000 functions.
  Buffer call_for(const BulkInstruction& instruction) const {
    Buffer call{kCall};
    append_number(call, counts_.functions + stand_in_for(instruction), std::min<std::size_t>(instruction.size - 1, 5));
    return call;
  }

  Buffer declarations(const WasmSection& section) const {
    Bytes entries = section.content;
    Buffer out = count_with(section.id == kTypeSection ? 1 : stand_ins_.size(), entries);
    append(out, entries);
    if (section.id == kTypeSection) {
      append(out, kTakesThreeI32s);
    } else {
      for (std::size_t i = 0; i < stand_ins_.size(); ++i) append_number(out, counts_.types);
    }
    return out;
  }

  Buffer code(Bytes entries) const {
    Buffer out = count_with(stand_ins_.size(), entries);
    Buffer body;
    for (auto next = instructions_.begin(); !entries.empty(); body.clear()) {
      const Number size = take_number(entries);
      std::size_t from = entries.data() - module_.data();
      const std::size_t end = from + size.value;
      for (; next != instructions_.end() && next->offset < end; ++next) {
        append(body, module_.subspan(from, next->offset - from));
        append(body, call_for(*next));
        from = next->offset + next->size;
      }
      append(body, module_.subspan(from, end - from));
      append_sized(out, body, size.width);
      entries = entries.subspan(size.value);
    }
    for (const BulkInstruction& each : stand_ins_) append(out, assemble_stand_in(each));
    return out;
  }

  Bytes module_;
  bridge::ModuleCounts counts_{};
  std::vector<BulkInstruction> instructions_;
  std::vector<BulkInstruction> stand_ins_;  // The first instruction of each kind.
  bool moves_code_ = false;
};

// NOLINTNEXTLINE(misc-no-recursion): components nest.
Buffer split_component(Bytes component, unsigned depth) {
  if (depth > kDeepestNesting) throw Error(Code::InvalidArgument, "its components are nested too deeply");
  std::vector<WasmSection> sections;
  for_each_section(component, [&](const WasmSection& section) { sections.push_back(section); });
  Buffer out;
  out.reserve(component.size() + kPiece);
  append(out, component.first(kWasmHeaderSize));
  for (const WasmSection& section : sections) {
    out.push_back(section.id);
    if (section.id == kModuleSection) {
      ModuleSplit(section.content).append_to(out);
    } else if (section.id == kComponentSection) {
      append_sized(out, split_component(section.content, depth + 1));
    } else {
      append_sized(out, section.content);
    }
  }
  return out;
}

}  // namespace

bool needs_bulk_memory_split(Bytes component) {
  return bridge::wherry_largest_memory(bridge::lend(component)) > kHarmlessPages;
}

std::vector<std::uint8_t> split_bulk_memory(Bytes component) { return split_component(component, 0); }

}  // namespace wherry
