"""Importing Midsight changes nothing in the process."""

import subprocess
import sys

# Libraries have habits of their own, so all is imported once, and Midsight's modules then again.
PROGRAM = """
import csv, decimal, gc, locale, logging, os, pkgutil, signal, sys, threading, warnings
from importlib import import_module

def state():
    return {
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "signals": [signal.getsignal(number) for number in signal.Signals],
        "threads": threading.enumerate(),
        "streams": (sys.stdout, sys.stderr, sys.excepthook),
        "paths": (list(sys.path), os.getcwd()),
        "limits": (sys.getrecursionlimit(), csv.field_size_limit(), gc.isenabled()),
        "numbers": (decimal.getcontext().prec, locale.setlocale(locale.LC_ALL)),
    }

def import_all():
    package = import_module("midsight")
    for module in pkgutil.walk_packages(package.__path__, "midsight."):
        if module.name != "midsight.__main__":
            try:
                import_module(module.name)
            except ImportError as error:
                assert type(error).__name__ == "MissingExtra", module.name

def assert_unchanged(work):
    before = state()
    work()
    assert not (changed := [name for name, now in state().items() if now != before[name]]), changed

assert_unchanged(lambda: import_module("midsight"))
assert_unchanged(lambda: import_module("midsight.cli.main"))
environment = dict(os.environ)
import_all()
for name in [name for name in sys.modules if name.partition(".")[0] == "midsight"]:
    del sys.modules[name]
os.environ.clear()
os.environ.update(environment)
warnings.resetwarnings()
assert_unchanged(import_all)
"""


def test_no_module_changes_the_process():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
