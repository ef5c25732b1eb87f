"""Read the runtime's execution plan through a delegate that takes nothing.

The Interpreter's own node list covers the first subgraph only, and keeps the nodes that a delegate replaced.
A delegate's prepare callback is shown each subgraph's real plan. The structs are prefixes of those in TFLite's
common.h, which only ever grow at the end.
"""

from __future__ import annotations

import contextlib
import ctypes
from ctypes import CFUNCTYPE, POINTER, c_int, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

# Without this flag, applying a delegate freezes the graph's shapes.
_ALLOW_DYNAMIC_TENSORS = 1
_Prepare = CFUNCTYPE(c_int, c_void_p, c_void_p)


class _Registration(ctypes.Structure):
    _fields_ = (("callbacks", c_void_p * 5), ("builtin_code", c_int32))


class _Context(ctypes.Structure):
    _fields_ = (
        ("tensor_count", c_size_t),
        ("get_plan", CFUNCTYPE(c_int, c_void_p, POINTER(POINTER(c_int)))),
        ("unused", c_void_p * 5),
        ("get_node", CFUNCTYPE(c_int, c_void_p, c_int, POINTER(c_void_p), POINTER(POINTER(_Registration)))),
    )


class _Delegate(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("prepare", _Prepare),
        ("buffer_callbacks", c_void_p * 3),
        ("flags", c_int64),
        ("later_fields", c_void_p * 8),
    )


class Observer:
    """It must outlive the interpreter, which keeps its address."""

    def __init__(self) -> None:
        self._plans: list[list[tuple[int, int]]] = []
        self._delegate = _Delegate(prepare=_Prepare(self._record), flags=_ALLOW_DYNAMIC_TENSORS)

    def _record(self, address: int, _delegate: int) -> int:
        context = _Context.from_address(address)
        nodes = POINTER(c_int)()
        context.get_plan(address, ctypes.byref(nodes))
        plan = []
        for index in nodes[1 : nodes[0] + 1]:
            node, registration = c_void_p(), POINTER(_Registration)()
            context.get_node(address, index, ctypes.byref(node), ctypes.byref(registration))
            plan.append((index, registration.contents.builtin_code))
        self._plans.append(plan)
        return 0

    def plans(self, wrapper: Any) -> list[list[tuple[int, int]]]:
        """(node index, op code) for each node of each subgraph that the runtime showed."""
        self._plans = []
        # The host can tell from the number of plans that some are missing.
        with contextlib.suppress(RuntimeError, ValueError):
            wrapper.ModifyGraphWithDelegate(ctypes.addressof(self._delegate))
        return self._plans
