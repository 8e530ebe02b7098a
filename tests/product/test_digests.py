"""A digest is the same for equal things in any process, and changes with any code or data behind them."""

import os
import sqlite3
import subprocess
import sys
import threading
from copy import deepcopy
from types import ModuleType

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabrl.digests import Survey, certain_digest, digest

HEAD = """
import array, collections, contextlib, dataclasses, datetime, enum, fractions, functools, types
import numpy as np
"""
# Each defines `thing`, with PAY somewhere behind it.
HIDING_PLACES = {
    "property": "class thing:\n @property\n def pay(self): return PAY",
    "cached property": "class thing:\n @functools.cached_property\n def pay(self): return PAY",
    "static method": "class thing:\n @staticmethod\n def pay(): return PAY",
    "class method": "class thing:\n @classmethod\n def pay(cls): return PAY",
    "call": "class A:\n def __call__(self): return PAY\nthing = A()",
    "base class": "class A: pay = PAY\nclass thing(A): pass",
    "slots": "class A: __slots__ = ('pay', 'unset')\nthing = A(); thing.pay = PAY",
    "hidden from pickle": "class A:\n def __getstate__(self): return {}\nthing = A(); thing.pay = PAY",
    "lru_cache": "@functools.lru_cache\ndef pay(): return PAY\ndef thing(): return pay()",
    "installed decorator": "@contextlib.contextmanager\ndef thing(): yield PAY",
    "singledispatch": "@functools.singledispatch\ndef thing(x): return PAY",
    "vectorize": "thing = np.vectorize(lambda x: PAY)",
    "partial": "thing = functools.partial(max, PAY)",
    "function attribute": "def thing(): return thing.pay\nthing.pay = PAY",
    "keyword default": "def thing(*, pay=PAY): return pay",
    "inner function": "pay = PAY\ndef thing(): return [pay for _ in 'a']",
    "closure": "thing = (lambda pay: lambda: pay)(PAY)",
    "bound builtin": "thing = {'a': PAY}.get",
    "module": "m = types.ModuleType('m'); m.pay = PAY\ndef thing(): return m.pay",
    "deque": "thing = collections.deque([PAY])",
    "defaultdict": "thing = collections.defaultdict(lambda: PAY)",
    "ordered dict": "thing = collections.OrderedDict(a=PAY)",
    "list subclass": "class A(list): pass\nthing = A([PAY])",
    "named tuple": "thing = collections.namedtuple('A', 'pay')(PAY)",
    "enum": "class thing(enum.IntEnum): pay = PAY",
    "dataclass": "@dataclasses.dataclass\nclass thing: pay: int = PAY",
    "set of objects": "class A:\n def __init__(self, x): self.x = x\nthing = {A(x) for x in (7, 8, 9, PAY)}",
    "set of texts": "thing = {'a', 'b', 'c', ('d', 'PAY')}",
    "long array": "thing = np.zeros(5000); thing[2500] = PAY",
    "mask": "thing = np.ma.array([1, 100], mask=[PAY == 1, False])",
    "object array": "thing = np.array([[PAY], None], object)",
    "array module": "thing = array.array('d', [PAY])",
    "date": "thing = datetime.timedelta(PAY), fractions.Fraction(1, 3)",
    "huge integer": "thing = 10**5000 + PAY",
}


def built(source, pay):
    scope = {"__name__": "__main__"}
    exec(HEAD + source.replace("PAY", str(pay)), scope)
    return scope["thing"]


@pytest.mark.parametrize("source", HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_a_change_is_seen_wherever_it_hides(source):
    first, again, changed = (certain_digest(built(source, pay)) for pay in (1, 1, 100))
    assert first == again != changed and None not in (first, changed)


def test_another_process_agrees():
    script = (
        f"import runpy; scope = runpy.run_path({__file__!r})\n"
        "print(*(scope['digest'](scope['built'](source, 1)) for source in scope['HIDING_PLACES'].values()))"
    )
    there = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"})
    here = {name: digest(built(source, 1)) for name, source in HIDING_PLACES.items()}
    assert dict(zip(here, there.decode().split(), strict=True)) == here


def test_frames_and_compiled_functions():
    for source in (
        "import pandas; thing = pandas.DataFrame({'a': ['x', 'y'], 'b': [0, PAY]})",
        "import polars; thing = polars.DataFrame({'a': ['x', 'y'], 'b': [0, PAY]})",
        "import scipy.sparse; thing = scipy.sparse.csr_array([[0, PAY]])",
        "import numba; thing = numba.njit(lambda: PAY)",
        "import numba; thing = numba.vectorize(lambda x: PAY)",
    ):
        test_a_change_is_seen_wherever_it_hides(source)


def test_what_does_not_count():
    plain = "def thing(self): return self.result"
    assert digest(built(f"result = PAY\n\n# a remark\n{plain}", 1)) == digest(built(plain, 1))
    assert digest(np.random.default_rng(1)) == digest(np.random.default_rng(2))
    module = ModuleType("settings")
    module.pay, module.unused = 1, 1
    before = digest(lambda: module.pay)
    module.unused = 2
    assert digest(lambda: module.pay) == before


def test_sharing_counts():
    shared = [0]
    assert digest([shared, shared]) != digest([[0], [0]])


def test_doubt():
    assert certain_digest([threading.Lock(), sys.__stdout__, np.add, len])
    for hidden in (sqlite3.connect(":memory:"), (x for x in "ab"), lambda: globals()["pay"]):
        assert certain_digest([hidden]) is None and digest([hidden])


def test_any_graph_is_walked_once():
    class Cell:
        pass

    cells = [Cell() for _ in range(5000)]  # a chain far deeper than Python's stack, with 2**5000 paths
    for cell, following in zip(cells, cells[1:] + cells[:1], strict=True):
        cell.left = cell.right = following
    nested = ()
    for _ in range(100):
        nested = (nested, nested)
    survey = Survey((cells[0], nested))
    assert not survey.doubts and len(survey.objects) == 5001


DATA = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.text("a,;'", max_size=2),
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text("a.", max_size=2), inner)
    ),
    max_leaves=5,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(DATA, DATA)
def test_data_has_one_digest_exactly_when_it_reads_alike(one, other):
    assert digest(one) == digest(deepcopy(one))
    assert (digest(one) == digest(other)) == (repr(one) == repr(other))
