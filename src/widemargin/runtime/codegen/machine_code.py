"""LLVM's part: one module for a variant, optimised for a level, as a library or an object file."""

import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from widemargin.runtime.codegen import vectors  # noqa: F401  Defines its operations.
from widemargin.runtime.codegen.functions import Listing, register_helpers
from widemargin.runtime.codegen.wrapper import wrapped
from widemargin.runtime.native.entry_points import Variant
from widemargin.runtime.native.levels import Level
from widemargin.runtime.native.libraries import IMPORTS, SLOT, WRAPPER, Symbols

_SLOT_PREFIX = SLOT.format("")
#: By default LLVM fills only half of an AVX-512 register, and gathers where loads are quicker.
_TUNING = {"x86-64-v4": "-prefer-256-bit,+prefer-no-gather,+prefer-no-scatter"}

#: What Numba would take from its own library.
_DEFINITIONS = """
; The strides of a C-ordered array in its new shape.
define i32 @numba_attempt_nocopy_reshape(i64, ptr, ptr, i64 %ndim,
    ptr %shape, ptr %strides, i64 %itemsize, i32) {
start:
  br label %next
next:
  %left = phi i64 [%ndim, %start], [%axis, %next]
  %stride = phi i64 [%itemsize, %start], [%wider, %next]
  %axis = sub i64 %left, 1
  %to = getelementptr i64, ptr %strides, i64 %axis
  store i64 %stride, ptr %to
  %from = getelementptr i64, ptr %shape, i64 %axis
  %length = load i64, ptr %from
  %wider = mul i64 %stride, %length
  %more = icmp sgt i64 %axis, 0
  br i1 %more, label %next, label %end
end:
  ret i32 1
}
"""


def shared_libraries(variant: Variant, machine: str, levels: Sequence[Level]) -> list[bytes]:
    """Return a Linux library for each of these levels. It needs only libc and libm."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    triple = f"{machine}-unknown-linux-gnu"
    with global_compiler_lock:
        module = _whole_module(variant)
        objects = [
            _emit(module.clone(), level, triple, reloc="pic", codemodel="small") for level in levels
        ]
    return list(map(_link, objects))


def object_file(variant: Variant, level: Level) -> bytes:
    """Return code for `load_object`, which needs no linker."""
    with global_compiler_lock:
        return _emit(_whole_module(variant), level, binding.get_process_triple(), **_in_memory())


def load_object(code: bytes) -> Symbols:
    with global_compiler_lock:
        cpu_target.target_context.refresh()  # Tells LLVM where the C library's functions are.
        target = binding.Target.from_triple(binding.get_process_triple())
        machine = target.create_target_machine(**_in_memory())
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
    _engines.append(engine)
    return engine.get_global_value_address  # type: ignore[no-any-return]


#: An engine owns the memory of the code that it has loaded.
_engines: list[Any] = []


def _in_memory() -> dict[str, Any]:
    """Return the options with which Numba itself makes code to load."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return {"reloc": "static" if is_x86 else "default", "codemodel": "jitdefault", "jit": True}


def _whole_module(variant: Variant) -> Any:
    register_helpers()
    whole, *others = _modules(wrapped(variant), set())
    for module in others:
        whole.link_in(module)
    slots = [each.name for each in whole.global_variables if each.name.startswith(_SLOT_PREFIX)]
    names = " ".join(slot.removeprefix(_SLOT_PREFIX) for slot in slots)
    lines = [f'@"{slot}" = global ptr null' for slot in slots]
    lines.append(f'@{IMPORTS} = constant [{len(names) + 1} x i8] c"{names}\\00"')
    whole.link_in(binding.parse_assembly("\n".join(lines)))
    return whole


def _modules(library: Any, seen: set[Any]) -> Iterator[Any]:
    """Yield copies of a function's code, and of the code of all that it calls."""
    if library in seen:
        return
    seen.add(library)
    if isinstance(library, Listing):
        yield from (module.clone() for module in library.modules)
        for callee in library.callees:
            yield from _modules(callee, seen)
    else:  # One of Numba's own functions, such as `max`.
        yield library._get_module_for_linking().clone()


def _emit(module: Any, level: Level, triple: str, **options: Any) -> bytes:
    machine = binding.Target.from_triple(triple).create_target_machine(
        cpu=level.name, features=_TUNING.get(level.name, ""), opt=3, **options
    )
    module.link_in(binding.parse_assembly(_DEFINITIONS))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for symbol in _symbols(module):
        is_exported = symbol.name.startswith((WRAPPER, IMPORTS, _SLOT_PREFIX))
        if not (symbol.is_declaration or is_exported):
            symbol.linkage = "internal"

    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = True
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    if needed := [
        each.name for each in _symbols(module) if each.name.startswith(("NRT_", "numba"))
    ]:
        raise TypeError(f"A loop allocates, or otherwise needs Numba at run time: {needed}.")
    return bytes(machine.emit_object(module))


def _symbols(module: Any) -> list[Any]:
    return [*module.functions, *module.global_variables]


def _link(code: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "loop.o"), Path(folder, "loop.so")
        source.write_bytes(code)
        linker = [sys.executable, "-m", "ziglang", "ld.lld", "-shared", "-Bsymbolic"]
        subprocess.run([*linker, source, "-o", library], check=True)
        return library.read_bytes()
