"""All that tabrl takes from Numba beyond its extension API: the disk cache, and the compiler's pipeline."""

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from llvmlite import binding
from numba.core import caching, compiler, ir, ir_utils, lowering, serialize, typed_passes, untyped_passes
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.runtime import rtsys

from tabrl.errors import FileError
from tabrl.files import replacing

__all__ = ["DiskCache", "Stages", "entry_address", "ir", "pipeline"]

UNCACHED = "uncached"  # in the name of a type that means nothing to another process


def entry_address(dispatcher: Any) -> int:
    """Where the machine code of a dispatcher's only specialisation starts."""
    (compiled,) = dispatcher.overloads.values()
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


class DiskCache(caching.NullCache):
    """One file per specialisation, named by its contents' key, so that processes share no index.

    Numba's cache-locator hook chooses only the folder and the stamp, and for every user of Numba in the
    process. It would keep the shared index, in which two processes that compile at once can swap entries.
    """

    def __init__(self, dispatcher: Any, name: str, folder: Callable[[], Path]) -> None:
        self._name, self._folder = name, folder
        dispatcher._cache = self

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = hashlib.sha256(f"{signature} {codegen.magic_tuple()}".encode()).hexdigest()
        return self._folder() / f"{self._name}-{key[:20]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = b""
        with suppress(OSError):
            stored = self._path(signature, context.codegen()).read_bytes()
        if hashlib.sha256(stored[32:]).digest() != stored[:32]:
            logging.getLogger("tabrl.compiling").info("Compiling %s", self._name)
            return None
        needed, code = pickle.loads(stored[32:])
        # Each of these takes far longer than what came before, and most code needs neither.
        for start in (lambda: rtsys.initialize(context), context.refresh):
            if not all(map(binding.address_of_symbol, needed)):
                start()
        return compiler.CompileResult._rebuild(context, *code)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals or UNCACHED in str(signature):  # valid in this process only
            return
        module = compiled.library._final_module
        outside = (part.name for part in (*module.functions, *module.global_variables) if part.is_declaration)
        needed = [name for name in outside if not name.startswith("llvm.")]
        path, code = self._path(signature, compiled.codegen), serialize.dumps((needed, compiled._reduce()))
        with suppress(OSError, FileError):  # with nowhere to write, each process compiles for itself
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(hashlib.sha256(code).digest() + code)


class Stages(Protocol):
    """What a pipeline lets its owner do to a function's intermediate representation."""

    def with_variables(self, function: Any) -> None:
        """Change it while variables are still the user's."""

    def before_typing(self, function: Any) -> None:
        """Change it once each variable is assigned in one place."""

    def after_typing(self, function: Any, kinds: dict[str, Any]) -> None:
        """Inspect it, with the type of each variable."""

    def convert(self, context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
        """Write each conversion that Numba makes unasked."""


def pipeline(stages: Stages) -> Callable[..., Any]:
    """A `pipeline_class` for `numba.njit`."""

    class Pipeline(compiler.CompilerBase):
        def define_pipelines(self) -> list[Any]:
            self.state.metadata["stages"] = stages
            manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
            manager.add_pass_after(_WithVariables, untyped_passes.LiteralUnroll)
            manager.add_pass_after(_BeforeTyping, untyped_passes.LiteralPropagationSubPipelinePass)
            manager.add_pass_after(_AfterTyping, typed_passes.NopythonTypeInference)
            manager.passes = [
                (_Lowering if step is typed_passes.NativeLowering else step, text)
                for step, text in manager.passes
            ]
            manager.finalize()
            return [manager]

    return Pipeline


def _stage(name: str, *arguments: str) -> Any:
    class Stage(FunctionPass):
        _name = f"tabrl_{name}"

        def __init__(self) -> None:
            super().__init__()

        def run_pass(self, state: Any) -> bool:
            getattr(state.metadata["stages"], name)(*(state[argument] for argument in arguments))
            state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
            return True

    return register_pass(mutates_CFG=False, analysis_only=False)(Stage)


_WithVariables, _BeforeTyping = _stage("with_variables", "func_ir"), _stage("before_typing", "func_ir")
_AfterTyping = _stage("after_typing", "func_ir", "typemap")


class _Converting:
    """A target context whose conversions are the stages'. Numba's library keeps the real one."""

    def __init__(self, context: Any, stages: Stages) -> None:
        self._context, self._stages = context, stages

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def cast(self, *arguments: Any) -> Any:
        return self._stages.convert(self._context, *arguments)


class _Lower(lowering.Lower):
    def init(self) -> None:
        super().init()
        self.context: Any = _Converting(self.context, self.metadata["stages"])

    def lower_inst(self, statement: Any) -> None:
        self.builder.place = f" (line {statement.loc.line}, in {self.func_ir.func_id.func_name})"
        super().lower_inst(statement)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "tabrl_lowering"
    lowering_class = _Lower
