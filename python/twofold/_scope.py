"""A context manager that Ctrl-C cannot leave open.

Python handles a signal between any two steps of Python code, but not between a `with` statement and a C function that it
calls. So `__enter__` and `__exit__` are C functions here, as a lock's are.
"""

import abc
import ctypes
import functools
import inspect
import operator
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from ._native import Outcome, ScopeState, library

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Step = Callable[..., None]


def require_plain_function(function: object, user: str) -> None:
    """Refuses one whose body would not run when it is called."""
    if not callable(function):
        raise TypeError(f"{user} needs a function, not {type(function).__name__}")
    kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(is_kind(function) for is_kind in kinds):
        raise TypeError(f"{user} needs a plain function; calling a generator or an `async def` does not run its body")


class _Prepared:
    """A special method that a method of the given name prepares."""

    def __init__(self, preparer: str) -> None:
        self._preparer = preparer

    def __get__(self, scope: "Scope | None", _owner: type | None = None) -> Step:
        if scope is None:
            return self._call_from_class
        step: Step = getattr(scope, self._preparer)()
        return step

    def _call_from_class(self, scope: "Scope", *arguments: object) -> None:
        """ExitStack does this, in Python code. A region that it leaves open at least shows in the record."""
        if scope._state.is_block:
            raise TypeError("checked() needs a `with` statement of its own, since Ctrl-C can make an ExitStack leave it open")
        self.__get__(scope)(*arguments)


def _do_nothing(*_arguments: object) -> None:
    pass


class Scope(abc.ABC):
    """A block or a region. It serves one `with` statement, or as the decorator of a plain function."""

    __enter__ = _Prepared("_prepare_entry")
    __exit__ = _Prepared("_prepare_exit")
    # A signal can still make ExitStack, and Python 3.14 itself, drop an open scope without calling `__exit__`.
    __del__ = property(operator.attrgetter("_close"))

    def __init__(self, state: ScopeState) -> None:
        self._state = state
        self._used = threading.Lock()
        self._close: Step = _do_nothing

    @abc.abstractmethod
    def _another(self) -> "Scope": ...

    @abc.abstractmethod
    def _check_mode(self) -> None: ...

    @abc.abstractmethod
    def _judge(self, outcome: Outcome, exception: BaseException | None) -> None: ...

    def _prepare_entry(self) -> Step:
        self._check_mode()
        if not self._used.acquire(blocking=False):
            raise RuntimeError("it has been used already; make a new one for each `with`")
        native = library()
        if not native:
            return _do_nothing
        self._close = functools.partial(native.twofold_python_end, self._state, None, None, None)
        return functools.partial(native.twofold_python_begin, self._state)

    def _prepare_exit(self) -> Step:
        native = library()
        if not native:
            return _do_nothing
        end = native.twofold_python_end
        end_and_judge = ctypes.cast(end, type(end))
        end_and_judge.argtypes, end_and_judge.errcheck = end.argtypes, self._after_end
        return functools.partial(end_and_judge, self._state)

    def _after_end(self, result: Any, _function: object, arguments: tuple[Any, ...]) -> Any:
        self._judge(Outcome(result), arguments[2])

    def __call__(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        require_plain_function(function, "this decorator")

        @functools.wraps(function)
        def within(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
            with self._another():
                result = function(*arguments, **options)
            if inspect.iscoroutine(result):
                result.close()
                raise TypeError("this decorator needs a plain function, but this one gave a coroutine")
            return result

        return within
