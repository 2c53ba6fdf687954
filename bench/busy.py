"""A busy Python program: it parses some of the standard library, prints it again, and compares the two."""
import argparse
import ast
import difflib
import inspect
import textwrap
import typing

sources = [inspect.getsource(module) for module in (argparse, textwrap, typing)]
while True:
    for source in sources:
        list(difflib.unified_diff(source.splitlines(), ast.unparse(ast.parse(source)).splitlines()))
