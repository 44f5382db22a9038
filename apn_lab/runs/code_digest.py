"""A digest of what a user's function or class computes, which is the same in every process.

It covers the bytecode and all that the code can reach: defaults, closures, the globals that it
names, and so on through the user's other functions and classes. File names, line numbers and
comments stay out. A pickle would not do, as it holds those, and names a module's code only.
"""

import copyreg
import dis
import hashlib
import importlib.util
import site
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from torch import Tensor

from apn_lab.system import weights

# Their code is known by its name alone. A record holds their versions.
PLATFORM = {"apn_core", "apn_lab", "numpy", "torch", *sys.stdlib_module_names}
LITERALS = (type(None), type(...), bool, int, float, complex, str, bytes)

# What Python and torch note in a class or a module, some of it only when it is first asked for.
BOOKKEEPING = {
    *("__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "_abc_impl"),
    *("__dataclass_fields__", "__dataclass_params__", "__warningregistry__", "_backward_cls"),
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__"),
}


def is_library(module_name: str) -> bool:
    """Whether a module is installed, as opposed to being a user's script, notebook or file."""
    if module_name.partition(".")[0] in PLATFORM:
        return True
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if file is None or module_name == "__main__":
        return False
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return any(Path(file).is_relative_to(folder) for folder in folders)


def source_digest(module_name: str) -> str:
    """A digest of a module's file. It is empty for the platform, and where there is no file."""
    if module_name.partition(".")[0] in PLATFORM:
        return ""
    try:
        spec = importlib.util.find_spec(module_name)
    except (ImportError, ValueError):
        return ""
    if spec is None or not spec.origin or not Path(spec.origin).is_file():
        return ""
    return hashlib.sha256(Path(spec.origin).read_bytes()).hexdigest()


def is_made_to_order(value: ModuleType | type | FunctionType) -> bool:
    """Whether something that bears a library's name was made later, as a wrapper is."""
    if isinstance(value, ModuleType):
        return False
    if getattr(sys.modules.get(value.__module__), value.__name__, None) is value:
        return False
    if isinstance(value, type):
        return "__module__" in vars(value)  # which a built-in type lacks
    written_as = value.__code__.co_qualname  # `functools.wraps` leaves this name alone
    return written_as != value.__qualname__ or "<" in written_as


def names_used(code: CodeType, *operations: str) -> list[str]:
    """The names on which `code`, or any function inside it, does one of these operations."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names.update(names_used(constant, *operations))
    return sorted(names)


def members(owner: type | ModuleType) -> dict[str, Any]:
    return {name: value for name, value in sorted(vars(owner).items()) if name not in BOOKKEEPING}


def function_contents(function: FunctionType) -> list[Any]:
    """A function's code, and every value that it takes from outside."""
    code = function.__code__
    scope = function.__globals__
    global_names = names_used(code, "LOAD_GLOBAL", "LOAD_NAME")
    return [
        code,
        function.__defaults__,
        function.__kwdefaults__,
        function.__closure__,
        vars(function),
        {name: scope[name] for name in global_names if name in scope},
        [source_digest(name) for name in names_used(code, "IMPORT_NAME")],
    ]


def object_contents(value: Any) -> list[Any]:
    """What pickle would rebuild an object from. Raises `TypeError` if pickle cannot."""
    reducer = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # the name of a built-in, or of a function under a cache
        return [recipe, getattr(value, "__module__", None), getattr(value, "__wrapped__", None)]
    return [list(item) if isinstance(item, Iterator) else item for item in recipe]


class CodeDigest:
    """Call it on a value for its digest. It notes the user's `modules` that the value draws on."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        # By id. The value is held too, so that no other takes its id.
        self.known: dict[int, tuple[Any, str]] = {}
        self.depth = 0

    def __call__(self, value: Any) -> str:
        if type(value) in LITERALS:
            return repr(value)
        if id(value) not in self.known:
            # Code can lead back to itself, and then finds this in place of its digest.
            self.known[id(value)] = (value, f"cycle to depth {self.depth}")
            self.depth += 1
            digests = [self(item) for item in self.contents(value)]
            self.depth -= 1
            text = repr([type(value).__name__, digests])
            self.known[id(value)] = (value, hashlib.sha256(text.encode()).hexdigest())
        return self.known[id(value)][1]

    def contents(self, value: Any) -> list[Any]:
        """The values that `value` consists of."""
        if isinstance(value, ModuleType | type | FunctionType):
            return self.definition(value)
        if type(value) in (tuple, list):
            return list(value)
        if type(value) in (dict, MappingProxyType):
            return list(value.items())
        if type(value) in (set, frozenset):  # whose order changes from process to process
            return sorted(self(item) for item in value)
        if isinstance(value, Tensor):
            return [weights.digest({"": value}), value.requires_grad]
        if isinstance(value, CodeType):
            arguments = (value.co_argcount, value.co_kwonlyargcount, value.co_varnames)
            handlers = value.co_exceptiontable
            return [value.co_code, value.co_consts, value.co_names, arguments, handlers]
        if isinstance(value, CellType):
            return [value.cell_contents]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        return object_contents(value)

    def definition(self, value: ModuleType | type | FunctionType) -> list[Any]:
        """The contents of a module, a class or a function. A library's is not looked into."""
        module = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        name = getattr(value, "__qualname__", "")
        if not is_library(module):
            self.modules.add(module)
        elif not is_made_to_order(value):
            return [module, name, source_digest(module)]

        if isinstance(value, FunctionType):
            return function_contents(value)
        if isinstance(value, type):
            return [value.__bases__, members(value)]
        return [members(value)]
